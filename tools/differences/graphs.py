"""List the differences between two subgraphs."""

from collections.abc import Sequence
from itertools import zip_longest

from lucilite.models.graph import Subgraph, Tensor, called_subgraphs
from lucilite.models.sparsity import dense_values
from lucilite.tools.differences.contents import (
    INPUT,
    STORED,
    GraphContent,
    ValueSource,
    plain_options,
)
from lucilite.tools.differences.matching import Pairs, match_operators, to_themselves
from lucilite.tools.differences.report import DiffReport, Kind
from lucilite.tools.differences.values import scale_changes, value_changes

Origins = frozenset[ValueSource | None]


class GraphDiff:
    """`place` starts each location. An entry is a subgraph that users call, by its edges' names."""

    def __init__(
        self, a: GraphContent, b: GraphContent, place: str, is_entry: bool, report: DiffReport
    ) -> None:
        self._a, self._b, self._place, self._is_entry, self._report = a, b, place, is_entry, report
        self.inputs, self.outputs = (self._pair_edges(side) for side in ("inputs", "outputs"))
        self._pairs = match_operators(a, b, self.inputs, self.outputs)
        self._compared: set[tuple[int, int]] = set()
        self._reshaped: list[str] = []
        self._origins = (
            _Origins(a, self._pairs, self.inputs),
            _Origins(b, to_themselves(self._pairs), to_themselves(self.inputs)),
        )

    def compare(self) -> None:
        self._compare_edges("input", self.inputs)
        self._compare_edges("output", self.outputs)
        for index in self._a.order:
            if index in self._pairs:
                self._compare_operators(index, self._pairs[index])
            else:
                self._add("operators", _operator_label(self._a.graph, index), "only in A")
        for index in sorted(set(self._b.order) - set(self._pairs.values())):
            self._add("operators", _operator_label(self._b.graph, index), "only in B")
        if count := len(self._reshaped):  # One new input shape changes them all.
            what = f"{count} differ{'s' * (count == 1)}; the first is {self._reshaped[0]}"
            self._add("tensors", "stored shapes of inner tensors", what)
        self._report.coverage.checked["operators"] += len(self._pairs)
        self._report.coverage.checked["outputs"] += len(self.outputs)

    def callees(self) -> list[tuple[int, int]]:
        """The subgraphs that paired operators call."""
        ours, theirs = self._a.graph.operators, self._b.graph.operators
        calls = ((ours[i], theirs[j]) for i, j in sorted(self._pairs.items()))
        return [pair for each in calls for pair in zip(*map(called_subgraphs, each), strict=False)]

    def _add(self, kind: Kind, where: str, what: str | None) -> None:
        if what:
            self._report.add(kind, self._place + where, what)

    def _changed(self, kind: Kind, where: str, name: str, first: object, second: object) -> None:
        self._report.add_if_changed(kind, self._place + where, name, first, second)

    def _pair_edges(self, side: str) -> Pairs:
        """Pair the positions of inputs or of outputs, by unique names, and the rest in order."""
        ours, theirs = (
            [each.graph.tensors[index].name for index in getattr(each.graph, side)]
            for each in (self._a, self._b)
        )
        named = enumerate(ours if self._is_entry else ())
        pairs = {at: theirs.index(x) for at, x in named if ours.count(x) == theirs.count(x) == 1}
        left = [at for at in range(len(theirs)) if at not in pairs.values()]
        return pairs | dict(
            zip([at for at in range(len(ours)) if at not in pairs], left, strict=False)
        )

    def _compare_edges(self, side: str, pairs: Pairs) -> None:
        ours, theirs = (getattr(each.graph, f"{side}s") for each in (self._a, self._b))
        kind: Kind = "interface" if self._is_entry else "tensors"
        for at, index in enumerate(ours):
            first = self._a.graph.tensors[index]
            where = f"{side} {at} {first.name!r}"
            if at not in pairs:
                self._add(kind, where, "only in A")
                continue
            other = theirs[pairs[at]]
            second = self._b.graph.tensors[other]
            if len(ours) == len(theirs):
                self._changed(kind, where, "position", at, pairs[at])
            if self._is_entry:
                self._changed(kind, where, "name", repr(first.name), repr(second.name))
                self._changed(kind, where, "shape", _shape_text(first), _shape_text(second))
            self._compare_tensors(where, index, other, is_edge=self._is_entry)
            if side == "output":
                sources = self._a.source_of(index), self._b.source_of(other)
                self._compare_sources(where, "it", *sources)
        for at in sorted(set(range(len(theirs))) - set(pairs.values())):
            self._add(kind, f"{side} {at} {self._b.graph.tensors[theirs[at]].name!r}", "only in B")

    def _compare_operators(self, i: int, j: int) -> None:
        a, b = self._a, self._b
        first, second = a.graph.operators[i], b.graph.operators[j]
        where = _operator_label(a.graph, i) + f" ({j} in B)" * (i != j)
        for unknown in dict.fromkeys(filter(None, (first.unknown_field, second.unknown_field))):
            what = f"{unknown} in {self._place}{where}"
            self._report.coverage.leave_out("operators", what, "it is newer than lucilite knows")
        if (first.name, first.is_custom) != (second.name, second.is_custom):
            self._add(
                "operators", where, f"replaced by {'custom ' * second.is_custom}{second.name}"
            )
        else:
            ours, theirs = plain_options(first), plain_options(second)
            for name in ours | theirs:
                if str(ours.get(name)) != str(theirs.get(name)):
                    shown = (
                        x.get(name, y.options.get(name))
                        for x, y in ((ours, first), (theirs, second))
                    )
                    self._changed("options", where, name, *shown)
        for at, sources in enumerate(zip_longest(a.sources[i], b.sources[j])):
            self._compare_sources(where, f"input {at}", *sources)
            if sources[0] == sources[1] == ValueSource(STORED):
                index, other = first.inputs[at] or 0, second.inputs[at] or 0
                self._compare_tensors(
                    f"{where}, input {at} {a.graph.tensors[index].name!r}", index, other
                )
        if self._origins[0].of_all(a.state_sources[i]) != self._origins[1].of_all(
            b.state_sources[j]
        ):
            earlier = (
                ", ".join(_source_label(each.graph, x) for x in each.state_sources[index])
                or "the last call"
                for each, index in ((a, i), (b, j))
            )
            self._add(
                "wiring", where, "its state is left by {} in A, and by {} in B".format(*earlier)
            )
        for role in "output", "intermediate":
            left, right = getattr(first, f"{role}s"), getattr(second, f"{role}s")
            self._changed("operators", where, f"number of {role}s", len(left), len(right))
            for at, pair in enumerate(zip(left, right, strict=False)):
                self._compare_tensors(f"{where}, {role} {at}", *pair)

    def _compare_sources(
        self, where: str, what: str, first: ValueSource | None, second: ValueSource | None
    ) -> None:
        ours, theirs = self._origins[0].of(first), self._origins[1].of(second)
        if ours and theirs and ours.isdisjoint(theirs):
            labels = _source_label(self._a.graph, first), _source_label(self._b.graph, second)
            self._add(
                "wiring", where, f"{what} comes from {labels[0]} in A, and from {labels[1]} in B"
            )

    def _compare_tensors(self, where: str, i: int, j: int, is_edge: bool = False) -> None:
        if (i, j) in self._compared:
            return
        self._compared.add((i, j))
        first, second = self._a.graph.tensors[i], self._b.graph.tensors[j]
        digests = self._a.digests.of(first), self._b.digests.of(second)
        kind: Kind = "interface" if is_edge else "weights" if any(digests) else "tensors"
        self._changed(kind, where, "type", first.type, second.type)
        self._changed(kind, where, "storage", _storage(first), _storage(second))
        self._add("scales", where, scale_changes(first.quantization, second.quantization))
        self._compare_blocks(where, first, second)
        if first.shape != second.shape:
            if any(digests) or first.is_variable:
                self._changed(kind, where, "shape", list(first.shape), list(second.shape))
            elif not is_edge:
                self._reshaped.append(f"{where}, {list(first.shape)} -> {list(second.shape)}")
        elif first.type is second.type and digests[0] != digests[1]:
            ours, theirs = dense_values(first), dense_values(second)
            if ours is not None and theirs is not None:
                self._add("weights", where, value_changes(ours, theirs))

    def _compare_blocks(self, where: str, first: Tensor, second: Tensor) -> None:
        ours, theirs = first.block_quantization, second.block_quantization
        layouts = (
            x
            and f"of {list(x.block_shape) or x.block_size}"
            + f" along axes {x.axes}" * (x.axes is not None)
            + " with zero points" * (x.zero_points is not None)
            for x in (ours, theirs)
        )
        self._changed("scales", where, "blocks", *layouts)
        if ours and theirs:
            self._compare_tensors(f"{where}, block scales", ours.scales, theirs.scales)
            if ours.zero_points is not None and theirs.zero_points is not None:
                self._compare_tensors(
                    f"{where}, block zero points", ours.zero_points, theirs.zero_points
                )


class _Origins:
    """Where values come from, in B's numbering, seen through operators that have no partner.

    Such an operator is already listed, so the operators after it are not listed as rewired.
    """

    def __init__(self, content: GraphContent, operators: Pairs, inputs: Pairs) -> None:
        self._operators, self._inputs = operators, inputs
        self._behind: dict[int, Origins] = {}
        self._states_behind: dict[int, Origins] = {}
        for index in (index for index in content.order if index not in operators):
            origins = frozenset().union(*map(self.of, content.sources[index])) - {None}
            self._behind[index] = origins - {ValueSource(STORED)} or origins
            self._states_behind[index] = self.of_all(content.state_sources[index])

    def of(self, source: ValueSource | None) -> Origins:
        """Empty for a value that only an input without a partner gives."""
        if source is None or source.operator == STORED:
            return frozenset([source])
        if source.operator == INPUT:
            position = self._inputs.get(source.position)
            return frozenset([] if position is None else [ValueSource(INPUT, position)])
        if source.operator in self._operators:
            return frozenset([source._replace(operator=self._operators[source.operator])])
        return self._behind.get(source.operator, frozenset())

    def of_all(self, states: Sequence[ValueSource]) -> Origins:
        return frozenset().union(*(self._states_behind.get(x.operator, self.of(x)) for x in states))


def _operator_label(graph: Subgraph, index: int) -> str:
    return f"operator {index} {graph.operators[index].name}"


def _source_label(graph: Subgraph, source: ValueSource | None) -> str:
    if source is None or source.operator == STORED:
        return "a stored tensor" if source else "nowhere"
    if source.operator == INPUT:
        return f"input {source.position}"
    return f"output {source.position} of " * (source.position > 0) + _operator_label(
        graph, source.operator
    )


def _shape_text(tensor: Tensor) -> str:
    is_dynamic = tensor.shape_signature not in (None, tensor.shape)
    stored = str(list(tensor.shape))
    return f"{list(tensor.shape_signature or ())} (stored as {stored})" if is_dynamic else stored


def _storage(tensor: Tensor) -> str:
    if tensor.data is None or 0 in tensor.shape:
        return "variable" if tensor.is_variable else "not constant"
    return "sparse constant" if tensor.sparsity else "constant"
