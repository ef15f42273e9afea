"""Float operations that some targets have no instruction for.

LLVM would call the C library for each lane. That is slow, and exported code must not need libm.
"""

from lucilite.compiler.cpu.llvm.ir import Value

_MANTISSA_BITS = {"float": 23, "double": 52}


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
