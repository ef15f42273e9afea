"""`inspect --supports`: which of a model's operators a device would take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from lucilite.interpreter.core.settings import Settings
from lucilite.kernels.registry import Kernels, builtin_kernels, registry_name
from lucilite.models.graph import Model, Operator, Shape, Subgraph, called_subgraphs
from lucilite.tools.device_support import (
    DeviceSupport,
    OperatorSupport,
    SupportSource,
    device_support,
)
from lucilite.tools.inspection.survey import infer_shapes
from lucilite.tools.ports import DYNAMIC, EntryPoint

FitStatus = Literal["taken", "unknown", "refused"]
STATUSES: tuple[FitStatus, ...] = ("taken", "unknown", "refused")  # From best to worst.

_UNKNOWN_SHAPES = "its shapes are not known before the model runs"
_NEEDS_SHAPE = "its shapes depend on a dynamic dimension; give --shape"
_TOO_DEEP = "its subgraph calls itself, or is nested too deeply"

InputShapes = tuple[Shape | None, ...]  # None for an input whose shape is unknown.


@dataclass(frozen=True)
class OperatorFit:
    status: FitStatus = "taken"
    reason: str | None = None

    @property
    def severity(self) -> int:
        return STATUSES.index(self.status)


def declared_device(supports: SupportSource, kernels: Kernels) -> DeviceSupport | None:
    """Without a file, the device is the user's kernels, if any of them declares its limits."""
    if supports is not None:
        return device_support(supports, kernels)
    if any(getattr(kernel, "supports", None) for kernel in kernels.values()):
        return replace(device_support(None, kernels), others=None)
    return None


class DeviceFit:
    """Follows the calls from each entry point, so that a subgraph is judged at its real shapes."""

    def __init__(self, model: Model, device: DeviceSupport, settings: Settings) -> None:
        self._model, self._device = model, device
        # Shapes must be known even after an operator that the device's kernel refuses.
        ours = {
            name: builtin_kernels()[name] for name in settings.kernels if name in builtin_kernels()
        }
        self._settings = replace(settings, kernels={**settings.kernels, **ours})
        self._judged: dict[tuple[int, InputShapes], list[OperatorFit]] = {}
        self._why_unknown = _UNKNOWN_SHAPES

    def add_entry(self, entry: EntryPoint, shapes: list[Shape]) -> None:
        """A dynamic batch counts at its stored size. Other dynamic sizes are unknown."""
        known = tuple(
            None if port.needs_shape or port.shape == (DYNAMIC,) else shape
            for port, shape in zip(entry.inputs, shapes, strict=True)
        )
        self._why_unknown = _NEEDS_SHAPE if None in known else _UNKNOWN_SHAPES
        self._judge(entry.subgraph, known, depth=0)

    def of_subgraph(self, subgraph: int) -> list[OperatorFit]:
        """If a subgraph is called at several shapes, each operator gets its worst result."""
        calls = [fits for (index, _), fits in self._judged.items() if index == subgraph]
        calls = calls or [self._judge(subgraph, self._no_shapes(subgraph), depth=0)]
        return [max(fits, key=lambda fit: fit.severity) for fits in zip(*calls, strict=True)]

    def _judge(self, subgraph: int, inputs: InputShapes, depth: int) -> list[OperatorFit]:
        if (key := (subgraph, inputs)) not in self._judged:
            graph = self._model.subgraphs[subgraph]
            # This stands while the subgraph is being judged, in case it calls itself.
            self._judged[key] = [OperatorFit("unknown", _TOO_DEEP)] * len(graph.operators)
            if depth <= self._settings.limits.nesting:
                shapes = self._shapes(subgraph, inputs)
                self._judged[key] = [self._fit(graph, x, shapes, depth) for x in graph.operators]
        return self._judged[key]

    def _fit(
        self, graph: Subgraph, operator: Operator, shapes: Mapping[int, Shape], depth: int
    ) -> OperatorFit:
        inner = [
            (self._model.subgraphs[callee].operators[index], fit)
            for callee, inputs in self._calls(operator, shapes)
            for index, fit in enumerate(self._judge(callee, inputs, depth + 1))
        ]
        if inner and operator.is_composite and registry_name(operator) not in self._device.listed:
            worst, fit = max(inner, key=lambda pair: pair[1].severity)
            reason = fit.reason and f"{worst.name} in its definition: {fit.reason}"
            return OperatorFit(fit.status, reason)
        # A stored shape may be a placeholder. A scalar in its place exceeds no limit.
        tensors = [i for i in (*operator.inputs, *operator.outputs) if i is not None]
        known = {i: shapes.get(i) for i in tensors}
        at_least = {index: shape or () for index, shape in known.items()}
        if reason := self._device.refusal(graph, operator, at_least):
            return OperatorFit("refused", reason)
        support = self._device.of(registry_name(operator))
        if support and None in known.values() and _limits_shapes(support, operator, known):
            return OperatorFit("unknown", self._why_unknown)
        return OperatorFit()

    def _calls(
        self, operator: Operator, shapes: Mapping[int, Shape]
    ) -> Iterator[tuple[int, InputShapes]]:
        """Each subgraph that the operator runs, with the shapes of its inputs."""
        callees = [i for i in called_subgraphs(operator) if 0 <= i < len(self._model.subgraphs)]
        given = tuple(i if i is None else shapes.get(i) for i in operator.inputs)
        if operator.name in ("IF", "STABLEHLO_CASE"):
            given = given[1:]
        elif callees and not (operator.is_composite or self._keeps_shapes(operator, given)):
            given = ()
        for callee in callees:
            unknown = self._no_shapes(callee)
            yield callee, given if len(given) == len(unknown) else unknown

    def _keeps_shapes(self, operator: Operator, inputs: InputShapes) -> bool:
        """Whether it is a loop whose every iteration has the shapes of the first."""
        index = operator.options.get("body_subgraph_index", -1)
        if operator.name != "WHILE" or not 0 <= index < len(self._model.subgraphs):
            return False
        body = self._model.subgraphs[index]
        if len(body.inputs) != len(inputs):
            return False
        shapes = self._shapes(index, inputs)
        return inputs == tuple(map(shapes.get, body.outputs))

    def _shapes(self, subgraph: int, inputs: InputShapes) -> dict[int, Shape]:
        """The known shapes: those of constants and variables, and those that can be inferred."""
        graph = self._model.subgraphs[subgraph]
        written = {*graph.inputs, *(i for operator in graph.operators for i in operator.outputs)}
        fixed = {i: tensor.shape for i, tensor in enumerate(graph.tensors) if i not in written}
        return fixed | infer_shapes(self._model, subgraph, inputs, self._settings)

    def _no_shapes(self, subgraph: int) -> InputShapes:
        return (None,) * len(self._model.subgraphs[subgraph].inputs)


def _limits_shapes(
    support: OperatorSupport, operator: Operator, known: Mapping[int, Shape | None]
) -> bool:
    """Whether the device has a limit that the operator's unknown shapes could exceed."""
    limits = support.largest.keys() - {"stride", "dilation"}
    if "stride_w" not in operator.options:  # It has no window.
        return bool(limits - {"window", "groups"})
    # A window's size is an option, or else the shape of the weights in the second input.
    has_known_window = all(known[i] is not None for i in operator.inputs[1:2] if i is not None)
    return bool(limits - {"window"} if has_known_window else limits)
