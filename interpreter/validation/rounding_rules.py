"""The ways in which runtimes and chips bring an integer sum to the output's scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.interpreter.validation.oracle import MICRO, OPTIMIZED, XNNPACK
from lucilite.kernels.fixed_point import (
    FloatMultiplier,
    Multiplier,
    ShortMultiplier,
    UpwardMultiplier,
    round_away,
)
from lucilite.models.element_type import Array

Rescale = Callable[[Array], Any]


@dataclass(frozen=True)
class Factor:
    """first * second / output. The parts are kept, as rules differ in how precisely they divide."""

    first: float
    second: Any  # One scale, or one for each channel.
    output: float

    @property
    def real(self) -> Any:
        return self.first * self.second / self.output

    @property
    def in_float32(self) -> Any:
        return (
            np.float32(self.first) * np.asarray(self.second, np.float32) / np.float32(self.output)
        )


@dataclass(frozen=True)
class RoundingRule:
    name: str
    rescale: Callable[[Factor], Rescale]
    runtime: str | None = None  # One that is known to use it.


def _in_one_shift(factor: Factor, halves: int) -> Rescale:
    multiplier = Multiplier.of(factor.real)
    shift = 31 - multiplier.exponent.astype(np.int64)
    nudge = halves << (shift - 1)
    return lambda x: _narrow((x.astype(np.int64) * multiplier.mantissa + nudge) >> shift)


def _in_floats(factor: Any, rounding: Rescale) -> Rescale:
    return lambda x: _narrow(rounding(x.astype(np.asarray(factor).dtype) * factor))


def _narrow(x: Array) -> Array:
    return np.clip(x, -(2**30), 2**30).astype(np.int32)


# Where several rules reproduce the same values, the first is named.
RULES = (
    RoundingRule(
        "double rounding, ties away from zero (DR), as in TFLite Micro",
        lambda factor: Multiplier.of(factor.real),
        MICRO,
    ),
    RoundingRule(
        "double rounding, ties upward (DU), as in LiteRT's optimized kernels",
        lambda factor: UpwardMultiplier.of(factor.real),
        OPTIMIZED,
    ),
    RoundingRule(
        "single rounding, ties upward (SR), as with TFLITE_SINGLE_ROUNDING",
        lambda factor: _in_one_shift(factor, halves=1),
    ),
    RoundingRule(
        "a float32 product, ties to even (F32), as in XNNPACK",
        lambda factor: _in_floats(factor.in_float32, np.rint),
        XNNPACK,
    ),
    RoundingRule(
        "a float64 product, ties away from zero (F64)",
        lambda factor: FloatMultiplier.of(factor.real),
    ),
    RoundingRule(
        "a float32 product, ties away from zero",
        lambda factor: _in_floats(factor.in_float32, round_away),
    ),
    RoundingRule("a float64 product, ties to even", lambda f: _in_floats(f.real, np.rint)),
    RoundingRule("a 16-bit multiplier, ties upward (R16)", lambda f: ShortMultiplier.of(f.real)),
    RoundingRule("a shift that rounds down", lambda factor: _in_one_shift(factor, halves=0)),
    RoundingRule("truncation toward zero", lambda factor: _in_floats(factor.real, np.trunc)),
)

# How a real number becomes a whole one.
ROUNDINGS: dict[str, Rescale] = {
    "ties to even": np.rint,
    "ties away from zero": round_away,
    "ties upward": lambda x: np.floor(x + 0.5),
    "rounded down": np.floor,
    "truncated toward zero": np.trunc,
}
