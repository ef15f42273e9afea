"""Which values an input can take, judged by the operators that they reach."""

from collections import defaultdict
from collections.abc import Iterator

from lucilite.models.graph import Operator, Subgraph

Use = tuple[Operator, int, bool]  # The reader, the position, and whether the values are unchanged.

# These pass on the values at the given positions, or some of them. None stands for all positions.
_PASSING: dict[str, tuple[int, ...] | None] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "CAST", "TILE"), (0,)),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE", "UNPACK", "SPLIT_V", "BROADCAST_TO"), (0,)),
    **dict.fromkeys(("GATHER", "GATHER_ND", "REVERSE_V2", "PAD", "PADV2", "MIRROR_PAD"), (0,)),
    **dict.fromkeys(("CONCATENATION", "PACK", "MAXIMUM", "MINIMUM"), None),
    **dict.fromkeys(("SELECT", "SELECT_V2"), (1, 2)),
    "SPLIT": (1,),
}
_DIVISIONS = ("DIV", "FLOOR_DIV", "FLOOR_MOD")
_ARITHMETIC = ("ADD", "SUB", "MUL", "NEG", "ABS", "SQUARED_DIFFERENCE", *_DIVISIONS)
_TAKE_ANY_VALUE = ("SHAPE", "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_NEED_POSITIVE = ("SQRT", "RSQRT", "LOG", "POW")
_MODERATE = 100


class InputRanges:
    def __init__(self, graph: Subgraph) -> None:
        self._graph = graph
        self._readers: dict[int | None, list[tuple[Operator, int]]] = defaultdict(list)
        for operator in graph.operators:
            for position, tensor in enumerate(operator.inputs):
                self._readers[tensor].append((operator, position))

    def index_limit(self, tensor: int) -> int | None:
        """If the values serve as indices, how many there are."""
        limits = [self._limit(*use) for use in self._uses(tensor)]
        return min(filter(None, limits), default=None)

    def integers(self, tensor: int) -> range:
        """For plain integers. Those that may be counts or sizes stay small."""
        uses = list(self._uses(tensor))
        others = [use for use in uses if use[0].name not in (*_TAKE_ANY_VALUE, *_ARITHMETIC)]
        stop = min((self._limit(*use) or 2 for use in others), default=_MODERATE)
        divides = any(reader.name in _DIVISIONS and position == 1 for reader, position, _ in uses)
        return range(1 if divides and stop > 1 else 0, stop)

    def reals(self, tensor: int) -> tuple[float, float]:
        """The span that the model quantizes the input to, or else about a unit around zero."""
        readers = [reader for reader, _, is_unchanged in self._uses(tensor) if is_unchanged]
        for reader in readers:
            if reader.name == "QUANTIZE" and reader.outputs:
                output = self._graph.tensors[reader.outputs[0]]
                if (affine := output.quantization) and output.type.dtype.kind in "iu":
                    scale, zero_point = float(affine.scales[0]), int(affine.zero_points[0])
                    low, high = ((limit - zero_point) * scale for limit in output.type.limits)
                    if -1e30 < low < high < 1e30:
                        return low, high
        is_positive = any(reader.name in _NEED_POSITIVE for reader, _, _ in self._uses(tensor))
        return 0 if is_positive else -1, 1

    def _uses(self, tensor: int) -> Iterator[Use]:
        """Follows the values through operators that move them, and through arithmetic."""
        waiting, met = [(tensor, True)], set[tuple[int, bool]]()
        while waiting:
            source, is_unchanged = waiting.pop()
            for reader, position in self._readers[source]:
                passed = _PASSING.get(reader.name, ())
                is_passed = passed is None or position in passed
                if not is_passed:
                    yield reader, position, is_unchanged
                if is_passed or (reader.name in _ARITHMETIC and not self._wraps_negatives(reader)):
                    more = {(index, is_unchanged and is_passed) for index in reader.outputs} - met
                    waiting += more
                    met |= more

    def _wraps_negatives(self, operator: Operator) -> bool:
        """Converters write `where(i < 0, i + n, i)` before a look-up, and ours are not negative."""
        readers = [pair for index in operator.outputs for pair in self._readers[index]]
        return operator.name == "ADD" and all(
            reader.name.startswith("SELECT") and at == 1 and reader.inputs[-1] in operator.inputs
            for reader, at in readers
        )

    def _limit(self, reader: Operator, position: int, is_unchanged: bool) -> int | None:
        tensors = [self._graph.tensors[index or 0] for index in reader.inputs]
        sizes: tuple[int, ...] = ()
        match reader.name, position, tensors:
            case "GATHER", 1, [table, _]:
                sizes = table.shape[reader.options.get("axis", 0) :][:1]
            case "GATHER_ND", 1, [table, indices]:
                sizes = table.shape[: max(indices.shape[-1:], default=len(table.shape))]
            case "EMBEDDING_LOOKUP", 0, [_, table]:
                sizes = table.shape[:1]
            case "REVERSE_SEQUENCE", 1, [x, _]:
                sizes = x.shape[reader.options.get("seq_dim", 0) :][:1]
            case ("ONE_HOT", 0, [_, count, *_]) | ("SCATTER_ND", 0, [_, _, count]):
                sizes = () if count.data is None else tuple(count.data.ravel().tolist())
            case name, 1, [_, _, count] if name.startswith("UNSORTED_SEGMENT"):
                sizes = () if count.data is None else tuple(count.data.ravel().tolist())
        if not sizes or not all(isinstance(size, int) for size in sizes):
            return None
        return max(min(sizes) if is_unchanged else min(2, *sizes), 1)
