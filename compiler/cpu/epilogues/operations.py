"""Emit the vector code for each operation that a formula can contain."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence

from lucilite.compiler.cpu.llvm import emulation, float16, transcendental, vectors
from lucilite.compiler.cpu.llvm.ir import Type, Value
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.primitives.formula import FormulaOp
from lucilite.kernels.record import record

Operation = Callable[..., Value]

# These are long chains of dependent instructions. Interleaving several vectors hides the latency.
LONG_CHAINS = ("exp", "one_plus_exp", "log", "sigmoid", "tanh", "erfc")


def _intrinsic(name: str) -> Operation:
    return lambda x, *others: x.intrinsic(name, *others)


def _shift_left(x: Value, bits: Value) -> Value:
    return bits.compare("lt", x.type.bits, signed=False).choose(x << bits, 0)


def _shift_right(x: Value, bits: Value) -> Value:
    return x >> bits.intrinsic("umin", x.type.bits - 1)


def _bit_length(x: Value) -> Value:
    zero_is_undefined = x.function.constant(Type("i1"), 0)
    leading_zeros = x.function.call(f"llvm.ctlz.{x.type.suffix}", x.type, x, zero_is_undefined)
    return x.like(x.type.bits) - leading_zeros


def _sign(x: Value) -> Value:
    return (x > 0).choose(x.like(1), (x < 0).choose(x.like(-1), x))


def _truncated_quotient(x: Value, y: Value) -> Value:
    """The instruction traps on a divisor of 0 or -1, even in a lane that is never stored.

    For those two, the product is NumPy's quotient.
    """
    y = y.frozen()
    is_safe = (y > 0) | (y < -1)
    return is_safe.choose(x.binary("sdiv", is_safe.choose(y, 1)), x * y)


def _integer_fmod(x: Value, y: Value) -> Value:
    return y.compare("eq", 0).choose(y, x - _truncated_quotient(x, y) * y)


def _float_fmod(x: Value, y: Value) -> Value:
    """Long division, 28 bits at a time, which float64 does exactly. Ten steps cover any float32."""
    sizes = x.intrinsic("fabs"), y.intrinsic("fabs")
    rest, divisor = (size.cast("fpext", x.type.holding("double")) for size in sizes)
    for shift in range(9 * 28, -1, -28):
        shifted = divisor * 2.0**shift
        rest -= emulation.floor(rest / shifted) * shifted
    return (sizes[0] < sizes[1]).choose(x, rest.cast("fptrunc", x.type).intrinsic("copysign", x))


def _was_rounded_up(rest: Value, divisor: Value) -> Value:
    """Whether the truncated division that left this remainder gave more than the floor."""
    return rest.compare("ne", 0) & ((rest < 0) ^ (divisor < 0))


def _floor_divide(x: Value, y: Value) -> Value:
    quotient = _truncated_quotient(x, y)
    return _was_rounded_up(_integer_fmod(x, y), y).choose(quotient - 1, quotient)


def _remainder(x: Value, y: Value) -> Value:
    """Python's `%`, whose result has the divisor's sign."""
    rest = _float_fmod(x, y) if x.type.is_float else _integer_fmod(x, y)
    rest = _was_rounded_up(rest, y).choose(rest + y, rest)
    return rest.intrinsic("copysign", y) if x.type.is_float else rest


_FOR_NUMBERS: dict[str, Operation] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "positive": lambda x: x,
    "square": lambda x: x * x,
    "sign": _sign,
}
_FOR_FLOATS: dict[str, Operation] = _FOR_NUMBERS | {
    "divide": operator.truediv,
    "reciprocal": lambda x: x.like(1) / x,
    "absolute": _intrinsic("fabs"),
    "isnan": lambda x: x.compare("ne", x),
    "signbit": transcendental.signbit,
    **{name: _intrinsic(name) for name in ("sqrt", "copysign")},
    **{x: getattr(emulation, x) for x in ("fmax", "fmin", "rint", "floor", "ceil", "trunc")},
}
_BITWISE: dict[str, Operation] = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
}
_FOR_INTEGERS: dict[str, Operation] = _FOR_NUMBERS | {
    "absolute": lambda x: x.at_least(-x),
    "left_shift": _shift_left,
    "right_shift": _shift_right,
    "odd_lanes": vectors.odd_lanes,
    "bounded_right_shift": operator.rshift,
    "bit_length": _bit_length,
    "floor_divide": _floor_divide,
    "fmod": _integer_fmod,
    "remainder": _remainder,
    **_BITWISE,
}
_FOR_BOOLS: dict[str, Operation] = _BITWISE | {
    **dict.fromkeys(("logical_and", "multiply"), operator.and_),
    **dict.fromkeys(("logical_or", "add"), operator.or_),
    "logical_not": operator.invert,
}
_BY_ARGUMENT_TYPE: dict[str, dict[str, Operation]] = {
    "float32": _FOR_FLOATS
    | {x: getattr(transcendental, x) for x in (*LONG_CHAINS, "sin", "cos", "power", "arctan2")}
    | {"fmod": _float_fmod, "remainder": _remainder},
    "float64": _FOR_FLOATS,
    "int32": _FOR_INTEGERS,
    "int64": _FOR_INTEGERS,
    "bool": _FOR_BOOLS,
}
_RELATIONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_SOURCES = ("read", "lookup", "byte_lookup", "constant", "result")
_RESCALINGS = ("double_rounding", "high_product", "byte_offset")
_FOR_ANY_TYPE = (*_SOURCES, *_RELATIONS, "cast", "where", "minimum", "maximum", *_RESCALINGS)


def register_type(dtype: str, lanes: int) -> Type:
    return Type("i1", lanes) if dtype == "bool" else memory_type(dtype, lanes)


def memory_type(dtype: str, lanes: int = 0) -> Type:
    return Type("i16", lanes) if dtype == "float16" else Type.of(dtype, lanes)


def is_signed(dtype: str) -> bool:
    return not dtype.startswith(("uint", "bool"))


def supports(steps: Sequence[FormulaOp]) -> bool:
    return not any(_missing_operations(steps))


def require_supported(steps: Sequence[FormulaOp]) -> None:
    if missing := next(_missing_operations(steps), None):
        raise NotLowerableError(f"the cpu backend has no {missing}")


def _missing_operations(steps: Sequence[FormulaOp]) -> Iterator[str]:
    for step in steps:
        if step.operation not in _FOR_ANY_TYPE:
            dtype = steps[step.arguments[0]].dtype
            if step.operation not in _BY_ARGUMENT_TYPE.get(dtype, ()):
                yield f"{step.operation} of {dtype}"


@record
class FormulaOpEmitter:
    """Emits the steps of a formula that compute a value from earlier steps."""

    target: Target
    steps: Sequence[FormulaOp]

    def __call__(self, step: FormulaOp, values: Sequence[Value] | Mapping[int, Value]) -> Value:
        name, arguments = step.operation, [values[index] for index in step.arguments]
        x, dtype = arguments[0], self.steps[step.arguments[0]].dtype
        if name == "cast" and "float16" in (dtype, step.dtype):
            return (float16.widened if dtype == "float16" else float16.rounded)(self.target, x)
        if name == "cast":
            wanted = register_type(step.dtype, x.type.lanes)
            is_test = step.dtype == "bool"
            return x.compare("ne", 0) if is_test else vectors.convert(x, is_signed(dtype), wanted)
        if name == "where":
            return x.choose(arguments[1], arguments[2])
        if name in _RELATIONS:
            return x.compare(_RELATIONS[name], arguments[1], is_signed(dtype))
        if name in ("minimum", "maximum"):
            return self._min_or_max(step, *arguments)
        if name == "double_rounding":
            return vectors.double_rounding(self.target, *arguments)
        if name == "byte_offset":
            return x + step.number
        if name == "high_product":
            return vectors.high_product(self.target, *arguments, addend=int(step.number))
        return _BY_ARGUMENT_TYPE[dtype][name](*arguments)

    def _min_or_max(self, step: FormulaOp, a: Value, b: Value) -> Value:
        if not a.type.is_float:
            return a.intrinsic("us"[is_signed(step.dtype)] + step.operation[:3], b)
        limit = self.steps[step.arguments[1]]
        if limit.operation == "constant" and limit.number == limit.number:
            return a.at_most(b) if step.operation == "minimum" else a.at_least(b)
        return a.intrinsic(step.operation, b)  # Slower, as it propagates a NaN from either side.
