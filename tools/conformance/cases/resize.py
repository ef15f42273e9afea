"""Cases for RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, copy_cases, refusals
from lucilite.tools.conformance.generation.common import FULL_HD, HALVES, QUANTIZED
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import in_float16
from lucilite.tools.conformance.support import on_micro, runtime_shape

RESIZES = "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"
_UP_TO_32_BITS = f"float32 {HALVES} {QUANTIZED} uint16 int32 uint32 bool"

on_micro("RESIZE_BILINEAR", "float32 int8", refuses=runtime_shape(1))
on_micro("RESIZE_NEAREST_NEIGHBOR", "float32 int8 int16", refuses=runtime_shape(1))


@cases("RESIZE_BILINEAR", f"float32 {QUANTIZED}", count=8)
@copy_cases("RESIZE_NEAREST_NEIGHBOR", _UP_TO_32_BITS, count=4)
def factors(draw: Draw, name: str, dtype: str) -> Case:
    modes = [(False, False), (True, False), (False, True), (True, True)]
    aligned, centred = draw.pick(*modes[: 3 if name == "RESIZE_BILINEAR" else 4])
    extents, factor = draw.ints(1, 13, 2), draw.pick(2, 3, 4, 0.5, 0.3, 1.7, 2.4)
    x = draw.tensor((draw.integer(1, 2), *extents, draw.pick(1, 3, 8, 21, 32)), dtype)
    size = np.ceil(extents * factor).astype(np.int32)
    return one_operator(name, x, size, align_corners=aligned, half_pixel_centers=centred)


@cases("RESIZE_BILINEAR", "float16", count=2)
def halves(draw: Draw, name: str, dtype: str) -> Case:
    return in_float16(factors(draw, name, "float32"))


@cases(RESIZES, "float32 int8", large=True)
def full_hd_to_4k(draw: Draw, name: str, dtype: str) -> Case:
    height, width = map(draw.size, FULL_HD)
    x = draw.tensor((1, height, width, draw.size(3)), dtype)
    return one_operator(name, x, [2 * height, 2 * width], half_pixel_centers=True)


@refusals(RESIZES, "must have rank 4")
def image_of_another_rank(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor(draw.shape(1, 3), dtype), [2, 2])
