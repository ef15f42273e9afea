"""Run one operator on arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from lucilite.interpreter.errors import OperatorError, UsageError
from lucilite.interpreter.runtime import Runtime
from lucilite.interpreter.settings import Settings
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.models.builder import (
    QuantizationLike,
    TypeLike,
    as_array,
    as_quantization,
    describe_operator,
)
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Model, Operator, Quantization, Subgraph, Tensor


def run_op(
    operator: str,
    /,
    *inputs: ArrayLike | None,
    backend: str = "auto",
    num_threads: int = 1,
    arithmetic: Arithmetic = "litert",
    quantization: QuantizationLike | list[QuantizationLike] = None,
    output_quantization: QuantizationLike = None,
    output_dtype: TypeLike | None = None,
    **options: Any,
) -> Any:
    """Run `operator` with these options, and give its output, or a tuple if it has several.

    `quantization` is a (scale, zero point) for the inputs of the first one's type, or a list with
    an entry for each input. Outputs of that type share it unless `output_quantization` is given.
    """
    settings = Settings(backend, num_threads, arithmetic)
    arrays = _as_arrays(inputs)
    tensors = _input_tensors(arrays, quantization)
    present = [tensor for tensor in tensors if tensor]
    indices = tuple(present.index(tensor) if tensor else None for tensor in tensors)
    described = replace(describe_operator(operator, options), inputs=indices)

    types = _output_types(described, tensors, settings)
    if output_dtype is not None:
        types[0] = ElementType.of(output_dtype)
    outputs = []
    for position, element_type in enumerate(types):
        inherited = next((x.quantization for x in present if x.type is element_type), None)
        given = as_quantization(output_quantization) if position == 0 else None
        outputs.append(Tensor(f"output{position}", element_type, quantization=given or inherited))

    # Later inputs are constants, as weights and paddings are in models, so that they lower.
    fed = [tensor.data for tensor in present[:1] if tensor.data is not None]
    present[:1] = [replace(tensor, data=None) for tensor in present[:1]]
    written = tuple(range(len(present), len(present) + len(outputs)))
    graph = Subgraph(
        (*present, *outputs), (replace(described, outputs=written),), (0,)[: len(fed)], written
    )
    results = Runtime(Model((graph,)), settings).call(0, fed)
    return results[0] if len(results) == 1 else tuple(results)


def _as_arrays(inputs: Sequence[ArrayLike | None]) -> list[Array | None]:
    """Arrays as given. A bare Python number takes the first input's type, if that can hold it."""
    arrays = [None if value is None else as_array(value) for value in inputs]
    for position, value in enumerate(inputs):
        first, array = arrays[0], arrays[position]
        if type(value) in (int, float) and first is not None and array is not None:
            adapted = array.astype(first.dtype)
            if first.dtype.kind == "f" or adapted == array:
                arrays[position] = adapted
    return arrays


def _input_tensors(
    arrays: Sequence[Array | None], given: QuantizationLike | list[QuantizationLike]
) -> list[Tensor | None]:
    quantizations: list[Quantization | None]
    if isinstance(given, list):
        if len(given) != len(arrays):
            raise UsageError(f"quantization lists {len(given)} entries for {len(arrays)} inputs")
        quantizations = list(map(as_quantization, given))
    else:
        dtypes = [getattr(array, "dtype", None) for array in arrays]
        quantizations = [as_quantization(given) if each == dtypes[0] else None for each in dtypes]
    return [
        None
        if array is None
        else Tensor(f"input{position}", ElementType.of(array.dtype), array.shape, array, scales)
        for position, (array, scales) in enumerate(zip(arrays, quantizations, strict=True))
    ]


def _output_types(
    operator: Operator, tensors: Sequence[Tensor | None], settings: Settings
) -> list[ElementType]:
    runtime = Runtime(Model(()), replace(settings, backend="reference"))
    if operator.name not in runtime.kernels:
        raise OperatorError(f"lucilite has no kernel for {operator.name!r}")
    operands = [
        Operand(x.name, x.type, x.shape, x.quantization, x.data) if x else None for x in tensors
    ]
    try:
        return runtime.kernels[operator.name](operator, operands, [], runtime).output_types()
    except KernelError as error:
        raise OperatorError(f"{operator.name}: {error}") from None
