"""Cases for NumericVerify."""

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import on_litert

on_litert("NumericVerify")


def _verified(draw: Draw, dtype: str, steps_off: float, tolerance: float, checks: bool) -> Case:
    """The original is up to `steps_off` from the input, and that far in its last element."""
    shape, scale, zero_point = draw.shape(1, 4), 0.25, 3 * (dtype != "int16")
    offsets = draw.uniform(-steps_off, steps_off, shape)
    offsets.flat[-1] = steps_off
    if dtype == "float16":
        x = Input(draw.values(shape, dtype))
        original = x.values + offsets
    else:
        x = Input(draw.values(shape, dtype), (scale, zero_point))
        original = (x.values + offsets - zero_point) * scale
    inputs, output = (x, Input(original.astype(np.float32))), OutputSpec("float32")
    return one_operator(
        "NumericVerify", *inputs, outputs=output, tolerance=tolerance, log_if_failed=checks
    )


@cases("NumericVerify", count=2, exact=True)
def unchecked_errors(draw: Draw, name: str, dtype: str) -> Case:
    return _verified(draw, dtype, 4, *draw.pick((1.0, False), (0.05, True)))


@cases("NumericVerify", "int8 uint8 int16", exact=True)
def errors_at_the_tolerance(draw: Draw, name: str, dtype: str) -> Case:
    return _verified(draw, dtype, 2, tolerance=2.0, checks=True)


@refusals("NumericVerify", "the tolerance, 2 times the scale", "int8 float16")
def errors_above_the_tolerance(draw: Draw, name: str, dtype: str) -> Case:
    return _verified(draw, dtype, 2.25, tolerance=2.0, checks=True)
