"""Convert between float32 and float16, which registers hold as its bits, in 16-bit integers.

Where the processor cannot convert, LLVM would call a library for each element. Integer arithmetic
does it instead, and meets no subnormal float32, which a routine may be taking for 0.
"""

from lucilite.compiler.cpu.llvm.ir import Value
from lucilite.compiler.cpu.target import Target

_DROPPED_BITS = 13  # Of the 23 bits of a float32's fraction.
_BIAS_DIFFERENCE = (127 - 15) << 23  # Between the two exponents, at its place in a float32.
_SIGN, _INFINITY, _NAN, _SMALLEST_NORMAL = 0x8000, 0x7C00, 0x7E00, 0x0400
_SUBNORMAL_STEP = 2.0**-24


def widened(target: Target, bits: Value) -> Value:
    if target.converts_float16:
        return bits.viewed_as("half").cast("fpext", bits.type.holding("float"))
    bits = bits.cast("zext", bits.type.holding("i32"))
    magnitude = bits & _SIGN - 1
    normal = (magnitude << _DROPPED_BITS) + _BIAS_DIFFERENCE
    large = (magnitude >= _INFINITY).choose(normal + _BIAS_DIFFERENCE, normal)
    subnormal = magnitude.cast("sitofp", bits.type.holding("float")) * _SUBNORMAL_STEP
    wide = (magnitude < _SMALLEST_NORMAL).choose(subnormal.viewed_as("i32"), large)
    return (wide | (bits & _SIGN) << 16).viewed_as("float")


def rounded(target: Target, x: Value) -> Value:
    """To the nearest float16, with ties to even."""
    if target.converts_float16:
        return x.cast("fptrunc", x.type.holding("half")).viewed_as("i16")
    magnitude = x.intrinsic("fabs")
    bits = magnitude.viewed_as("i32")
    # Adding just under half a step, plus the lowest kept bit, carries exactly when rounding up.
    carry = (bits >> _DROPPED_BITS & 1) + ((1 << _DROPPED_BITS - 1) - 1)
    normal = (bits - _BIAS_DIFFERENCE + carry >> _DROPPED_BITS).intrinsic("smin", _INFINITY)
    # From 0.5 on, float32 values are one subnormal step apart, so the addition does the rounding.
    subnormal = (magnitude + 0.5).viewed_as("i32") - magnitude.like(0.5).viewed_as("i32")
    narrow = (magnitude < _SMALLEST_NORMAL * _SUBNORMAL_STEP).choose(subnormal, normal)
    narrow = x.compare("eq", x).choose(narrow, _NAN)
    return (narrow | x.viewed_as("i32") >> 16 & _SIGN).cast("trunc", x.type.holding("i16"))
