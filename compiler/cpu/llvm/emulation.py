"""Float operations that some targets have no instruction for.

LLVM would call the C library for each lane. That is slow, and exported code must not need libm.
"""

from lucilite.compiler.cpu.llvm.ir import Value

_MANTISSA_BITS = {"float": 23, "double": 52}
_EXTRA_BITS = 13  # In float32's mantissa, compared with float16's.
_BIAS_DIFFERENCE = (127 - 15) << 23
_HALF_INFINITY, _HALF_NAN, _SMALLEST_NORMAL_HALF = 0x7C00, 0x7E00, 0x0400


def rint(x: Value) -> Value:
    if x.function.target.rounds_floats:
        return x.intrinsic("rint")
    # Floats of this size have no fraction, so adding it rounds, with ties to even.
    large, size = 2.0 ** _MANTISSA_BITS[x.type.element], x.intrinsic("fabs")
    return (size < large).choose((size + large - large).intrinsic("copysign", x), x)


def floor(x: Value) -> Value:
    if x.function.target.rounds_floats:
        return x.intrinsic("floor")
    nearest = rint(x)
    return (nearest > x).choose(nearest - 1, nearest)


def ceil(x: Value) -> Value:
    return x.intrinsic("ceil") if x.function.target.rounds_floats else -floor(-x)


def trunc(x: Value) -> Value:
    if x.function.target.rounds_floats:
        return x.intrinsic("trunc")
    return floor(x.intrinsic("fabs")).intrinsic("copysign", x)


def fmax(a: Value, b: Value) -> Value:
    """Like `fmin`, it gives NaN only if both are NaN."""
    if a.function.target.family == "arm":
        return a.intrinsic("maxnum", b)
    return a.compare("ne", a).choose(b, a.at_least(b))


def fmin(a: Value, b: Value) -> Value:
    if a.function.target.family == "arm":
        return a.intrinsic("minnum", b)
    return a.compare("ne", a).choose(b, a.at_most(b))


def from_float16(x: Value) -> Value:
    single = x.type.holding("float")
    if x.function.target.converts_float16:
        return x.cast("fpext", single)
    bits = x.cast("bitcast", x.type.holding("i16")).cast("zext", x.type.holding("i32"))
    size = bits & 0x7FFF
    normal = (size << _EXTRA_BITS) + _BIAS_DIFFERENCE
    normal = (size >= _HALF_INFINITY).choose(normal + _BIAS_DIFFERENCE, normal)
    subnormal = (size.cast("sitofp", single) * 2.0**-24).cast("bitcast", bits.type)
    magnitude = (size < _SMALLEST_NORMAL_HALF).choose(subnormal, normal)
    return (magnitude | (bits ^ size) << 16).cast("bitcast", single)


def to_float16(x: Value) -> Value:
    """Round a float32 to the nearest float16, with ties to even."""
    half, integer = x.type.holding("half"), x.type.holding("i32")
    if x.function.target.converts_float16:
        return x.cast("fptrunc", half)
    size = x.intrinsic("fabs")
    bits = size.cast("bitcast", integer)
    just_under_half = (1 << _EXTRA_BITS - 1) - 1
    rounded = bits - _BIAS_DIFFERENCE + just_under_half + (bits >> _EXTRA_BITS & 1)
    normal = (rounded >> _EXTRA_BITS).at_most(_HALF_INFINITY)
    # The last bit of 0.5 is worth 2**-24, as is that of a subnormal float16.
    subnormal = (size + 0.5).cast("bitcast", integer) & 0xFFFF
    magnitude = (size < 2.0**-14).choose(subnormal, normal)
    magnitude = x.compare("eq", x).choose(magnitude, _HALF_NAN)
    sign = x.cast("bitcast", integer) >> 16 & 0x8000
    return (magnitude | sign).cast("trunc", x.type.holding("i16")).cast("bitcast", half)
