"""Cases for MaxPoolingWithArgmax2D and MaxUnpooling2D."""

import math
import struct
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lucilite.kernels.operators.argmax_pooling import pool_options
from lucilite.models.builder import ModelBuilder
from lucilite.models.element_type import Array
from lucilite.tools.conformance.generation.case import Case, Results, one_operator
from lucilite.tools.conformance.generation.catalog import (
    cases,
    falls_back,
    no_special_values,
    refusals,
)
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import (
    BY_XNNPACK,
    Composed,
    Definition,
    RunBuiltin,
)
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import XNNPACK_ONLY, misread, on_litert
from lucilite.tools.oracle.client import Oracle, OracleRefusedError

POOL, UNPOOL = "MaxPoolingWithArgmax2D", "MaxUnpooling2D"
SAME, VALID = 1, 2
_MAX_JUDGED_TAPS = 256


def pool_struct(
    padding: int, stride: Sequence[int], window: Sequence[int], activation: int = 0
) -> bytes:
    """The ten int32 of TfLitePoolParams. `stride` and `window` are height by width."""
    return struct.pack("<10i", padding, *stride[::-1], *window[::-1], activation, 0, 0, 0, 0)


@Composed
def _pool_and_arg_max(litert: RunBuiltin, case: Case, x: Array) -> list[Array]:
    """XNNPACK is no judge of the places, because it breaks ties in another order."""
    options = pool_options(case.graph.operators[0])
    window = options.filter_height, options.filter_width
    strides = options.stride_h, options.stride_w
    if math.prod(window) > _MAX_JUDGED_TAPS:
        raise OracleRefusedError("its windows are too large to list")
    pooled, lowest = litert("MAX_POOL_2D", x, **asdict(options)), np.finfo(np.float32).min
    spans = (np.array(pooled.shape[1:3]) - 1) * strides + window
    paddings = [(n // 2, n - n // 2) for n in np.maximum(spans - x.shape[1:3], 0)]
    padded = np.pad(np.fmax(x, lowest), [(0, 0), *paddings, (0, 0)], constant_values=lowest)
    windows = sliding_window_view(padded, window, (1, 2))[:, :: strides[0], :: strides[1]]
    taps = windows.reshape(*pooled.shape, -1)
    places = litert("ARG_MAX", taps, [4], outputs=OutputSpec("int32"), output_type="INT32")
    return [pooled, places.astype(np.float32) + np.float32(0.1)]


class _RecodedForXnnpack:
    """XNNPACK's places count down the columns, and are the bits of integers."""

    name = BY_XNNPACK.name

    def results(self, case: Case, oracle: Oracle) -> Results:
        options = pool_options(case.graph.operators[0])
        height, width = window = options.filter_height, options.filter_width
        raw = pool_struct(VALID, (options.stride_h, options.stride_w), window)
        results = []
        for x, places in map(case.operands, case.calls):
            row, column = np.divmod(places.astype(np.int32), width)
            recoded = (column * height + row).view(np.float32)
            output = OutputSpec(shape=np.multiply(x.shape, (1, *window, 1)).tolist())
            other = one_operator(UNPOOL, Input(x), Input(recoded), outputs=output)
            results += BY_XNNPACK.results(other.with_custom_options(raw), oracle)
        return results


on_litert(POOL, refuses=XNNPACK_ONLY, judge=_pool_and_arg_max)
on_litert(
    UNPOOL,
    refuses=XNNPACK_ONLY,
    misreads=misread(1, "indices", "float32"),
    judge=_RecodedForXnnpack(),
)


@cases(POOL, count=8, exact=True)
def windows_with_ties(draw: Draw, name: str, dtype: str) -> Case:
    padding, window = draw.pick(SAME, VALID), draw.ints(1, 4, 2)
    sizes = draw.ints(0, 6, 2) + (window if padding == VALID else 1)
    x = draw.integers(-3, 9, (draw.integer(1, 2), *sizes, draw.pick(1, 3, 17))).astype(dtype)
    raw = pool_struct(padding, draw.ints(1, 3, 2).tolist(), window.tolist(), draw.integer(0, 3))
    case = one_operator(name, Input(x), outputs=[OutputSpec()] * 2)
    return case.with_custom_options(raw).judged_by(_pool_and_arg_max)


@cases(f"{POOL} {UNPOOL}", count=3, exact=True)
def pool_and_unpool(draw: Draw, name: str, dtype: str) -> Case:
    """With eight int32 of options, as in MediaPipe's hair segmenter."""
    window, builder = draw.pick((2, 2), (2, 3), (3, 2)), ModelBuilder()
    pooled_shape = 1, *draw.shape(2, largest=4), draw.pick(1, 8)
    shape = np.multiply(pooled_shape, (1, *window, 1)).tolist()
    pooled = [builder.tensor(pooled_shape, dtype) for _ in range(2)]
    builder.add_operator(POOL, [builder.input(shape, dtype)], pooled)
    model = builder.build(builder.op(UNPOOL, *pooled, shape=shape))
    distinct = draw.permutation(math.prod(shape)).reshape(shape).astype(dtype) - 9
    raws = (pool_struct(x, window, window)[:24] + struct.pack("<2i", -1, -1) for x in (SAME, VALID))
    return Case(model, [distinct], judge=BY_XNNPACK).with_custom_options(*raws)


def _unpooling(draw: Draw, stride: Sequence[int], window: Sequence[int], last: int = 0) -> Case:
    shape = draw.integer(1, 2), *draw.shape(2), draw.pick(1, 3, 17)
    places = draw.integers(0, math.prod(window), shape) + 0.1
    places.flat[-1] += last
    case = one_operator(UNPOOL, draw.tensor(shape, "float32"), Input(places.astype(np.float32)))
    return case.with_custom_options(pool_struct(draw.pick(VALID, SAME), stride, window))


@cases(UNPOOL, count=3, exact=True)
def given_places(draw: Draw, name: str, dtype: str) -> Case:
    window = draw.pick((2, 2), (1, 2), (3, 2))
    return _unpooling(draw, window, window).judged_by(_RecodedForXnnpack())


@cases(UNPOOL, count=2, exact=True)
def overlapping_windows(draw: Draw, name: str, dtype: str) -> Case:
    stride = draw.integer(1, 2)
    definition = Definition(partial(_put_back_in_3x3, stride))
    return _unpooling(draw, (stride, stride), (3, 3)).judged_by(definition)


def _put_back_in_3x3(stride: int, x: Array, places: Array) -> Array:
    result = np.zeros(np.multiply(x.shape, (1, 3, 3, 1)), np.float32)
    for (batch, row, column, channel), place in np.ndenumerate(places):
        down, across = divmod(int(place), 3)
        value = x[batch, row, column, channel]
        result[batch, row * stride + down, column * stride + across, channel] = value
    return result


@refusals(POOL, "its options have 20 bytes")
def truncated_options(draw: Draw, name: str, dtype: str) -> Case:
    case = one_operator(name, draw.tensor((1, 2, 2, 1), dtype), outputs=[OutputSpec()] * 2)
    return case.with_custom_options(pool_struct(SAME, (2, 2), (2, 2))[:20])


@refusals(UNPOOL, "outside a window of 4 taps", count=2)
def place_outside_its_window(draw: Draw, name: str, dtype: str) -> Case:
    return _unpooling(draw, (2, 2), (2, 2), last=draw.pick(4, -5))


falls_back("stride differs", f"{UNPOOL}/overlapping_windows")
no_special_values("*/given_places/*", "*/overlapping_windows/*")  # No such value is a place.
# MediaPipe's pool ignores NaN and clamps infinity. XNNPACK's does neither.
no_special_values("*/pool_and_unpool/*_with_nan", "*/pool_and_unpool/*_with_inf")
