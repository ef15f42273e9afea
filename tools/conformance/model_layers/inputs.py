"""The inputs to give a layer, besides those that it has in its model."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lucilite.kernels.facts import SumOperands
from lucilite.kernels.primitives.window import WindowAxis
from lucilite.kernels.registry import builtin_kernel
from lucilite.models.element_type import Array
from lucilite.models.graph import Operator, Shape, Tensor, called_subgraphs
from lucilite.models.limits import Limits
from lucilite.models.sparsity import dense_values
from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.seeding.operand_bounds import OperandBounds

REAL = "real"
_SUMS = ("largest_sums", "smallest_sums")
_LARGEST_ACTIVATION = 1e6  # Larger floats are masks, which say nothing of a tensor's range.
_ROWS_AT_ONCE = 256


class ValueRange(NamedTuple):
    low: float
    zero: float
    high: float


_Pattern = Callable[[ValueRange, Shape, np.random.Generator], Array]


def _random(span: ValueRange, shape: Shape, rng: np.random.Generator) -> Array:
    if isinstance(span.low, int):
        return rng.integers(span.low, int(span.high), shape, np.int32, endpoint=True)
    return np.asarray(span.low + rng.random(shape, np.float32) * (span.high - span.low))


_PATTERNS: dict[str, _Pattern] = {
    "random": _random,
    "lowest": lambda span, shape, _: np.broadcast_to(span.low, shape),
    "highest": lambda span, shape, _: np.broadcast_to(span.high, shape),
    "zero_point": lambda span, shape, _: np.broadcast_to(span.zero, shape),
    "both_extremes": lambda span, shape, rng: _ends(span, rng.integers(0, 2, shape, bool)),
}
PATTERN_NAMES = (REAL, *_PATTERNS, *_SUMS)


def patterns_for(case: Case) -> list[str]:
    """The names of the patterns that give this layer different inputs."""
    spans = list(filter(None, varied_ranges(case)))
    if not spans:
        return [REAL]
    unsuitable: list[str] = []
    if any(all(x.zero == x[end] for x in spans) for end in (0, -1)):
        unsuitable += ["zero_point"]
    if _has_float_weights(case):
        # Under an edge filter, a flat image cancels to rounding noise, which no two kernels share.
        unsuitable += ["lowest", "highest"]
    names = [name for name in _PATTERNS if name not in unsuitable]
    return [REAL, *names, *(_SUMS if _weighted_sum(case) else ())]


def patterned_inputs(case: Case, pattern: str, rng: np.random.Generator) -> list[Array]:
    """Inputs that are not varied keep their real values, so indices and shapes stay valid."""
    inputs, spans = list(case.inputs), varied_ranges(case)
    if pattern in _SUMS and (found := _weighted_sum(case)):
        at, operands = found
        is_high = _maximizing(case, operands, inputs[at].shape, 1 if pattern == _SUMS[0] else -1)
        if span := spans[at]:
            inputs[at] = _ends(span, is_high).astype(inputs[at].dtype)
    elif pattern != REAL:
        for at, (real, span) in enumerate(zip(case.inputs, spans, strict=True)):
            if span:
                inputs[at] = _PATTERNS[pattern](span, real.shape, rng).astype(real.dtype, order="C")
    return inputs


def varied_ranges(case: Case) -> list[ValueRange | None]:
    """For each input of a layer, the values that it may take, or None if it must keep its own."""
    graph = case.graph
    (operator,) = graph.operators
    if called_subgraphs(operator):  # Any input may be an index, or the bound of a loop.
        return [None] * len(case.inputs)
    valid, spans = OperandBounds(graph, operator, {}, Limits()), []
    for index, real in zip(graph.inputs, case.inputs, strict=True):
        positions = [at for at, each in enumerate(operator.inputs) if each == index]
        is_copied = all(builtin_kernel(operator).input_role(at) == "data" for at in positions)
        span = value_range(graph.tensors[index], real, is_copied) if real.size else None
        for bounds in filter(None, map(valid.of, positions)):
            has_only_a_minimum = np.all(np.isinf(bounds.high)) and not bounds.is_divisor
            if span and has_only_a_minimum and span.low <= (low := real.min().item()) < span.high:
                span = ValueRange(low, max(low, span.zero), span.high)
            else:
                span = None
        spans.append(span)
    return spans


def value_range(tensor: Tensor, real: Array, is_copied: bool = False) -> ValueRange | None:
    """A quantized tensor's whole range, or one around a float tensor's real values."""
    dtype, quantization = tensor.type.dtype, tensor.quantization
    if dtype.kind in "iu" and dtype.itemsize <= 2 and (quantization or is_copied):
        low, high = map(int, tensor.type.limits)
        zero = int(quantization.zero_points[0]) if quantization else 0
        return ValueRange(low, min(max(zero, low), high), high)
    if dtype != np.float32:
        return None
    is_ordinary = np.abs(real) < _LARGEST_ACTIVATION
    # With a power of two, a sum of equal terms is exact in any order.
    reach = 2.0 ** math.floor(math.log2(np.abs(real).max(initial=0, where=is_ordinary) or 1))
    is_never_negative = real.any() and real.min() >= 0
    return ValueRange(0.0 if is_never_negative else -reach, 0.0, reach)


def _ends(span: ValueRange, is_high: Array) -> Array:
    dtype = np.int32 if isinstance(span.low, int) else np.float32
    return np.where(is_high, dtype(span.high), dtype(span.low))


def _has_float_weights(case: Case) -> bool:
    graph = case.graph
    floats = (x for x in graph.tensors if x.data is not None and x.data.dtype.kind == "f")
    has_matrix = any(len(x.shape) > 1 for x in floats)
    return has_matrix and not builtin_kernel(graph.operators[0]).input_roles


def _weighted_sum(case: Case) -> tuple[int, SumOperands] | None:
    """The first sum of a varied input times constant weights, and that input's position."""
    graph = case.graph
    (operator,) = graph.operators
    for operands in builtin_kernel(operator).weighted_sums:
        if max(operands.x, operands.weights) < len(operator.inputs):
            x, weights = operator.inputs[operands.x], operator.inputs[operands.weights]
            if x in graph.inputs and weights is not None:
                at, data = graph.inputs.index(x), graph.tensors[weights].data
                if data is not None and data.size and varied_ranges(case)[at]:
                    return at, operands
    return None


def _maximizing(case: Case, operands: SumOperands, shape: Shape, sign: int) -> Array:
    """Where an input must be at its highest, for `sign` times some accumulators to be largest."""
    (operator,) = case.graph.operators
    tensor = case.graph.tensors[operator.inputs[operands.weights] or 0]
    weights = np.asarray(dense_values(tensor))
    zero = tensor.quantization.zero_points[0].item() if tensor.quantization else 0
    if operator.name == "DEPTHWISE_CONV_2D":  # Every channel can be at its extreme at once.
        filters = weights[..., :: weights.shape[-1] // shape[-1]]
    elif operands.weights_rank > 2:
        filters = np.moveaxis(weights, operands.channel_axis, 0)
    else:
        is_by_column = operands.channel_axis == -1 and not operator.options.get("adj_y")
        rows = weights.swapaxes(-1, -2) if is_by_column else weights
        filters = rows.reshape(-1, rows.shape[-1])
    order = _by_largest_sum(filters, zero, sign)

    def is_high(chosen: Array) -> Array:
        return np.asarray(chosen > zero if sign > 0 else chosen < zero)

    if operands.weights_rank > 2:
        return _tiled(is_high(filters[order[0]]), operator, shape)
    # Each row of the input drives another output channel.
    patterns = is_high(filters[order[: math.prod(shape) // filters.shape[1]]])
    if operator.options.get("adj_x"):
        return np.resize(patterns, (*shape[:-2], shape[-1], shape[-2])).swapaxes(-1, -2).copy()
    return np.resize(patterns, shape)


def _by_largest_sum(filters: Array, zero: int, sign: int) -> Array:
    """Order the filters by the sum of their weights of this sign, in blocks to save memory."""
    sums = []
    for start in range(0, len(filters), _ROWS_AT_ONCE):
        block = sign * (filters[start : start + _ROWS_AT_ONCE].astype(np.float32) - zero)
        sums.append(block.clip(min=0).reshape(len(block), -1).sum(1, np.float64))
    return np.argsort(-np.concatenate(sums), kind="stable")


def _tiled(window: Array, operator: Operator, shape: Shape) -> Array:
    """Repeat a filter's pattern over an image, in line with the window of the middle output."""
    options, indices = operator.options, []
    for size, taps, axis in zip(shape[1:-1], window.shape, "dhw"[5 - len(shape) :], strict=False):
        stride, dilation = options[f"stride_{axis}"], options.get(f"dilation_{axis}_factor", 1)
        if operator.name == "TRANSPOSE_CONV":  # An output meets every stride-th tap, backward.
            indices.append(np.resize(np.arange(0, taps, stride)[::-1], size))
        else:
            along = WindowAxis.of(size, taps, stride, dilation, options["padding"])
            start = along.outputs // 2 * stride - along.before
            indices.append((np.arange(size) - start) // dilation % taps)
    channels = np.arange(shape[-1]) % window.shape[-1]
    return np.broadcast_to(window[np.ix_(*indices, channels)], shape).copy()
