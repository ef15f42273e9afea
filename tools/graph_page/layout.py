"""Place a graph's nodes in rows. fast-sugiyama orders each row and aligns the rows.

A long edge needs a waypoint in every row that it crosses. A transformer's mask reaches every layer,
so routing all edges would take quadratic time, and hide the layers behind a wall of lines. We
therefore choose the rows here, and route only the short edges.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec
from itertools import pairwise

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import install_hint

Edge = tuple[int, int]

_MAX_ROWS_CROSSED = 48
# A node with many readers, such as a mask, is joined only to those that are very near.
_MANY_READERS, _MAX_ROWS_FROM_HUB = 12, 2
_MAX_SIDE_INPUTS = 4
_WAYPOINTS_PER_NODE, _SPARE_WAYPOINTS = 3, 500


@dataclass(frozen=True)
class GraphLayout:
    positions: list[tuple[float, int]]  # Each node's column and row.
    routes: dict[Edge, list[float]]  # A routed edge's column in each row between its ends.


def can_draw() -> bool:
    return find_spec("fast_sugiyama") is not None


def require_drawing() -> None:
    if not can_draw():
        raise UsageError(f"drawing the graph needs fast-sugiyama, from {install_hint('graph')}")


def lay_out(count: int, edges: Iterable[Edge]) -> GraphLayout:
    """Nodes are numbered from 0. An edge that is too long, or closes a cycle, gets no route."""
    forward, rows = _assign_rows(count, sorted(set(edges)))
    paths: dict[Edge, list[int]] = {}
    most_points = count * (1 + _WAYPOINTS_PER_NODE) + _SPARE_WAYPOINTS
    readers = Counter(source for source, _ in forward)
    for source, target in sorted(forward, key=lambda edge: rows[edge[1]] - rows[edge[0]]):
        crossed = range(rows[source] + 1, rows[target])
        if len(crossed) > min(_MAX_ROWS_CROSSED, most_points - len(rows)):
            break
        if readers[source] > _MANY_READERS and len(crossed) > _MAX_ROWS_FROM_HUB:
            continue
        paths[source, target] = [source, *range(len(rows), len(rows) + len(crossed)), target]
        rows += crossed
    links = [link for path in paths.values() for link in pairwise(path)]
    side_inputs = _side_inputs(links)
    columns = _assign_columns(rows, links, side_inputs)
    _place_side_inputs(side_inputs, rows, columns)
    return GraphLayout(
        list(zip((columns[node] for node in range(count)), rows, strict=False)),
        {edge: [columns[point] for point in path[1:-1]] for edge, path in paths.items()},
    )


def _assign_rows(count: int, edges: list[Edge]) -> tuple[list[Edge], list[int]]:
    """Each node goes just above its first reader, so that weights and caches stay near their use.

    Returns the edges that point downward, and each node's row.
    """
    readers: dict[int, list[int]] = {node: [] for node in range(count)}
    for source, target in edges:
        readers[source].append(target)
    try:
        last_first = list(TopologicalSorter(readers).static_order())
    except CycleError:
        return _assign_rows(
            count, [(source, target) for source, target in edges if source < target]
        )
    rows = [0] * count
    for node in reversed(last_first):
        for reader in readers[node]:
            rows[reader] = max(rows[reader], rows[node] + 1)
    for node in last_first:
        rows[node] = min((rows[reader] - 1 for reader in readers[node]), default=rows[node])
    return edges, rows


def _side_inputs(links: Sequence[Edge]) -> dict[int, int]:
    """Nodes that only feed one other, such as a DEQUANTIZE of weights, each with its reader.

    The package would centre each reader below them, and the graph would drift sideways.
    """
    degrees = Counter(point for link in links for point in link)
    leaves = {source: target for source, target in links if degrees[source] == 1}
    counts = Counter(leaves.values())
    return {leaf: reader for leaf, reader in leaves.items() if counts[reader] <= _MAX_SIDE_INPUTS}


def _assign_columns(
    rows: Sequence[int], links: Sequence[Edge], left_out: Collection[int]
) -> dict[int, float]:
    """Every link joins two neighbouring rows. Unconnected parts go side by side."""
    from fast_sugiyama import from_edges

    links = [link for link in links if link[0] not in left_out]
    found = from_edges(links, vertex_spacing=1, dummy_vertices=False)
    parts = [{int(point): x for point, (x, _) in positions} for positions, *_ in found]
    placed = {*left_out, *(point for part in parts for point in part)}
    parts += ({point: 0} for point in range(len(rows)) if point not in placed)
    columns, first_free = {}, defaultdict[int, float](float)
    for part in sorted(parts, key=lambda part: (-len(part), min(part))):
        shift = max(first_free[rows[point]] - x for point, x in part.items())
        for point, x in part.items():
            columns[point] = x + shift
            first_free[rows[point]] = max(first_free[rows[point]], x + shift + 1)
    return columns


def _place_side_inputs(
    readers: dict[int, int], rows: Sequence[int], columns: dict[int, float]
) -> None:
    """Each takes the nearest free place above its reader, or to the right of that."""
    taken: dict[int, list[float]] = defaultdict(list)
    for point in sorted(columns, key=columns.__getitem__):
        taken[rows[point]].append(columns[point])
    for node, reader in readers.items():
        row, column = taken[rows[node]], columns[reader]
        at = bisect(row, column - 1)
        while at < len(row) and row[at] < column + 1:
            column, at = row[at] + 1, at + 1
        row.insert(at, column)
        columns[node] = column
