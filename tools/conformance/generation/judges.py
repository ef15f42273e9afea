"""The judges, which compute a case's expected outputs. The default is LiteRT's reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lucilite.interpreter.api import Interpreter
from lucilite.kernels.numerics.narrow_floats import narrow, widen
from lucilite.kernels.registry import builtin_kernels
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, INT32, STRING
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Tensor
from lucilite.models.writer import serialize_model
from lucilite.tools.conformance.generation.case import Case, Results, one_operator
from lucilite.tools.conformance.generation.operands import Input
from lucilite.tools.oracle.client import MICRO, OPTIMIZED, REFERENCE, RUNTIMES, XNNPACK, Oracle


@dataclass(frozen=True)
class OtherRuntime:
    runtime: str

    @property
    def name(self) -> str:
        return RUNTIMES[self.runtime]

    def results(self, case: Case, oracle: Oracle) -> Results:
        if self.runtime == MICRO:  # It infers no shapes, so the file has to state ours.
            ours = Interpreter(case.model, backend="reference", kernels=builtin_kernels())
            case = case.with_output_shapes(case.run_on(ours)[0])
        return oracle.run_calls(serialize_model(case.model), case.calls, self.runtime)


BY_REFERENCE, BY_OPTIMIZED, BY_MICRO = map(OtherRuntime, (REFERENCE, OPTIMIZED, MICRO))
BY_XNNPACK = OtherRuntime(XNNPACK)


@dataclass(frozen=True)
class Definition:
    """Computes the model's one output from its inputs with a NumPy function."""

    name: ClassVar[str] = "the definition"
    function: Callable[..., Any]

    def results(self, case: Case, oracle: Oracle) -> Results:
        with np.errstate(all="ignore"):
            return [[np.asarray(self.function(*inputs))] for inputs in case.calls]


@dataclass(frozen=True)
class Equivalent:
    """Runs LiteRT on another case. `finish` converts its outputs to those of this case."""

    name: ClassVar[str] = "LiteRT's reference, on an equivalent model"
    other: Case
    finish: Callable[[list[Array]], list[Array]] = list

    def results(self, case: Case, oracle: Oracle) -> Results:
        return list(map(self.finish, BY_REFERENCE.results(self.other, oracle)))


# Runs one operator on LiteRT, as `one_operator` describes it. Arrays become runtime inputs.
RunBuiltin = Callable[..., Array]


@dataclass(frozen=True)
class Composed:
    """Computes one operator from others that LiteRT runs. Use it as a decorator.

    The function gets a `RunBuiltin`, the case and the operator's inputs, and returns the outputs.
    """

    name: ClassVar[str] = Equivalent.name
    function: Callable[..., list[Array]]

    def results(self, case: Case, oracle: Oracle) -> Results:
        def litert(name: str, *inputs: Any, **options: Any) -> Array:
            operands = (Input(x.copy()) if isinstance(x, np.ndarray) else x for x in inputs)
            return BY_REFERENCE.results(one_operator(name, *operands, **options), oracle)[0][0]

        with np.errstate(all="ignore"):
            return [self.function(litert, case, *case.operands(inputs)) for inputs in case.calls]


@dataclass(frozen=True)
class Widened:
    """Runs LiteRT on the same values in a wider type, and rounds or wraps its results."""

    name: ClassVar[str] = "LiteRT's reference, in a wider type"
    source: ElementType
    wide: ElementType

    def results(self, case: Case, oracle: Oracle) -> Results:
        def convert(x: Array) -> Array:
            return np.asarray(widen(x, self.source), self.wide.dtype)

        wider = _retyped(case, self.source, self.wide, convert)
        results = BY_REFERENCE.results(wider, oracle)
        return _converted(results, case, self.source, lambda x: np.asarray(narrow(x, self.source)))


@dataclass(frozen=True)
class Numbered:
    """For operators that only copy: runs LiteRT on the elements' indices, and looks those up."""

    name: ClassVar[str] = "LiteRT's reference, moving float32 stand-ins"  # Stored in exports.
    source: ElementType

    def results(self, case: Case, oracle: Oracle) -> Results:
        # Index 0 stands for the operator's fill value: zero, or the zero point.
        listed = [np.full(1, b"" if self.source is STRING else 0, self.source.dtype)]
        for tensor in case.graph.tensors:
            if tensor.type is self.source and tensor.quantization:
                listed[0][0] = tensor.quantization.zero_points[0]

        def number(x: Array) -> Array:
            first = sum(map(len, listed))
            listed.append(x.ravel())
            return np.arange(first, first + x.size, dtype=np.float32).reshape(x.shape)

        results = BY_REFERENCE.results(_retyped(case, self.source, FLOAT32, number), oracle)
        elements = np.concatenate(listed)
        return _converted(
            results, case, self.source, lambda x: elements[x.astype(int).ravel()].reshape(x.shape)
        )


def by_micro(element_type: ElementType) -> OtherRuntime:
    return BY_MICRO


in_float32, in_int32 = partial(Widened, wide=FLOAT32), partial(Widened, wide=INT32)


def in_float16(case: Case) -> Case:
    """A float32 case in float16. Its values become multiples of 1/64, so that sums are exact."""

    def convert(x: Array) -> Array:
        return np.asarray(np.ceil(x * 64) / 64, np.float16)

    return _retyped(case, FLOAT32, FLOAT16, convert).judged_by(in_float32(FLOAT16))


def _retyped(
    case: Case, source: ElementType, target: ElementType, convert: Callable[[Array], Array]
) -> Case:
    """Change every tensor of type `source` to type `target`, and drop its quantization."""

    def retype(tensor: Tensor) -> Tensor:
        if tensor.type is not source:
            return tensor
        data = None if tensor.data is None else convert(tensor.data)
        return replace(tensor, type=target, data=data, quantization=None)

    graphs = (replace(g, tensors=tuple(map(retype, g.tensors))) for g in case.model.subgraphs)
    types = [case.graph.tensors[index].type for index in case.graph.inputs]
    first, *later = (_convert_those_of(source, types, call, convert) for call in case.calls)
    return Case(replace(case.model, subgraphs=tuple(graphs)), first, later)


def _converted(
    results: Results, case: Case, source: ElementType, convert: Callable[[Array], Array]
) -> Results:
    types = [case.graph.tensors[index].type for index in case.graph.outputs]
    return [_convert_those_of(source, types, outputs, convert) for outputs in results]


def _convert_those_of(
    source: ElementType,
    types: Sequence[ElementType],
    arrays: Sequence[Array],
    convert: Callable[[Array], Array],
) -> list[Array]:
    return [convert(x) if each is source else x for each, x in zip(types, arrays, strict=True)]
