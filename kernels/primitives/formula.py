"""Elementwise arithmetic as data, recorded by running a kernel's own NumPy code on tracers.

A tracer takes the place of an array and records each operation applied to it. An operator's
arithmetic is therefore written once, and serves both `execute` and `lower`.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.operand import Operand
from lucilite.kernels.record import unique_record
from lucilite.models.element_type import Array, name_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Backends compute in these types. Narrower ones can only be loaded, compared, selected and stored,
# so arithmetic on narrow integers is recorded in int32, and its result wraps around. Similarly,
# float16 is computed and compared in float32, as in NumPy, and converts only to and from float32.
_COMPUTE_TYPES = ("float32", "int32", "float64", "int64")
_NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")
_STORED_TYPES = (*_COMPUTE_TYPES, *_NARROW_INTEGERS, "float16", "bool")

TRACEABLE: dict[str, Callable[..., Any]] = {}  # The functions marked `@traceable`, by name.


class FormulaOp(NamedTuple):
    """One step of a formula. `arguments` are the indices of earlier steps.

    `operation` is the name of a NumPy function or of a `@traceable` one, or else one of these:
    "read" and "lookup" use the operand whose index is `number`; "constant" has the value `number`;
    "cast" converts to `dtype`; "result" is what the primitive itself computed, such as a sum.
    """

    operation: str
    dtype: str
    arguments: tuple[int, ...] = ()
    number: float = 0


@unique_record
class Formula:
    """A list of steps, whose last gives the value. Operands broadcast to the primitive's target."""

    steps: tuple[FormulaOp, ...]
    operands: tuple[Operand, ...]

    @classmethod
    def trace(cls, function: Callable[..., Any], *inputs: Operand | DTypeLike) -> "Formula":
        """Record `function`. A dtype among the inputs stands for the primitive's own result."""
        recording = _FormulaRecorder()
        return recording.finish(function(*map(recording.argument, inputs)))

    @classmethod
    def of_reads(cls, function: Callable[[Callable[[Operand], Any]], Any]) -> "Formula":
        """Record a function that reads operands of its choice, through the reader it is given."""
        recording = _FormulaRecorder()
        return recording.finish(function(recording.argument))

    def compose(self, consumer: "Formula", link: Operand) -> "Formula":
        """Fuse two formulas: where `consumer` reads `link`, it gets this formula's value."""
        recording = _FormulaRecorder()
        value = recording.replay(self, {})
        return recording.finish(recording.replay(consumer, {link: value}))

    def broadcast_operands(self) -> list[Operand]:
        """The operands that are read element by element, which leaves out lookup tables."""
        return [self.operands[int(step.number)] for step in self.steps if step.operation == "read"]


class Placeholder(NDArrayOperatorsMixin):
    """The base of tracers. Anything that cannot be recorded raises `NotLowerableError`."""

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        decline_options("clip", options)
        clipped = self if min is None else np.maximum(self, min)
        return clipped if max is None else np.minimum(clipped, max)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        raise untraceable(f"ndarray.{name}")

    def _decline_values(self, *_: Any, **__: Any) -> Any:
        raise NotLowerableError("its kernel needs values that are known only at run time")

    def _decline_indexing(self, *_: Any) -> Any:
        raise untraceable("indexing")

    __array__ = __bool__ = __float__ = __int__ = __index__ = __iter__ = _decline_values
    __getitem__ = __setitem__ = __len__ = _decline_indexing


def untraceable(what: str) -> NotLowerableError:
    return NotLowerableError(f"its kernel uses {what}, which cannot be compiled")


def decline_options(function: str, options: Mapping[str, Any]) -> None:
    # An in-place update must show through every other name and view, which a trace cannot do.
    if "out" in options:
        raise untraceable("an update in place, such as `x += y`")
    if options:
        raise untraceable(f"{function} with the option `{next(iter(options))}`")


class ArrayPlaceholder(Placeholder):
    """A placeholder that also has a shape. It is implemented in `kernels/bases/tracing.py`."""

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Record an elementwise function, one of whose arguments is this array."""
        raise NotImplementedError


def require_numpy_type(operand: Operand) -> None:
    """Refuse to lower a type that NumPy lacks, such as bfloat16: its arrays hold raw bits."""
    if operand.type.packed_bits is None and name_of(operand.type.dtype) != str(operand.type):
        raise NotLowerableError(f"generated code has no arithmetic in {operand.type}")


def traceable(function: Function) -> Function:
    """Record each call of an int32 or float32 function as one step, which backends know by name."""

    @functools.wraps(function)
    def dispatch(x: Any, *others: Any) -> Any:
        if isinstance(x, ArrayPlaceholder):
            return x.apply(dispatch, x, *others)
        if not isinstance(x, Tracer):
            return function(x, *others)
        dtype = x.dtype if x.dtype.kind == "f" else np.dtype(np.int32)
        arguments = [x.recording.lift(value, dtype) for value in (x, *others)]
        return x.recording.add(function.__name__, dtype, arguments)

    TRACEABLE[function.__name__] = function
    return cast(Function, dispatch)


def look_up(table: Any, index: Any) -> Any:
    """table[index], with the index clamped. `np.take` would not notice that it is a tracer."""
    if isinstance(index, ArrayPlaceholder):
        return index.apply(functools.partial(look_up, table), index)
    if isinstance(index, Tracer):
        return index.recording.lookup(table, index)
    return np.take(table, index, mode="clip")


class Tracer(Placeholder):
    """A placeholder for one element of an array. NumPy operations on it add steps to a formula."""

    def __init__(self, recording: "_FormulaRecorder", index: int) -> None:
        self.recording = recording
        self.index = index
        self.dtype = np.dtype(recording.steps[index].dtype)

    def astype(self, dtype: DTypeLike, copy: bool = True, **options: Any) -> "Tracer":
        decline_options("astype", options)
        wanted = np.dtype(dtype)
        if wanted == self.dtype:
            return self
        types = name_of(self.dtype), name_of(wanted)
        if types == ("float64", "float16"):  # By way of float32, it would be rounded twice.
            raise NotLowerableError("generated code cannot round float64 to float16")
        if "float16" in types and "float32" not in types:
            return self.astype(np.float32).astype(wanted)
        return self.recording.add("cast", wanted, [self])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        dtype = options.pop("dtype", None)
        decline_options(ufunc.__name__, options)
        if method != "__call__" or ufunc.nout != 1 or ufunc.signature:
            raise untraceable(f"np.{ufunc.__name__}")
        keys = *map(_promotion_key, inputs), None
        signature = *(None for _ in inputs), None if dtype is None else np.dtype(dtype)
        *operand_types, result_type = ufunc.resolve_dtypes(keys, signature=signature)
        keeps_range = ufunc in (np.minimum, np.maximum) or result_type.kind == "b"
        arguments = list(map(self.recording.lift, inputs, operand_types))
        if any(x.dtype == np.float16 for x in arguments):
            return ufunc(*(x.astype(np.float32) for x in arguments)).astype(result_type)
        if name_of(result_type) in _NARROW_INTEGERS and not keeps_range:
            return ufunc(*(x.astype(np.int32) for x in arguments)).astype(result_type)
        return self.recording.add(ufunc.__name__, result_type, arguments)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        decline_options(function.__name__, options)
        if function is np.clip and len(inputs) == 3:
            return Placeholder.clip(*inputs)
        if function is np.where and len(inputs) == 3:
            condition, *choices = inputs
            dtype = np.result_type(*(x if _is_python_number(x) else _dtype_of(x) for x in choices))
            lifted = [self.recording.lift(choice, dtype) for choice in choices]
            test = self.recording.lift(condition, np.dtype(bool))
            return self.recording.add("where", dtype, [test, *lifted])
        raise untraceable(f"np.{function.__name__}")


def _promotion_key(value: Any) -> Any:
    """Python numbers adapt to the other operand's type; everything else keeps its own."""
    return type(value) if _is_python_number(value) else _dtype_of(value)


def _is_uniform(values: Array) -> bool:
    return bool(values.tobytes() == values.flat[0].tobytes() * values.size)


def _is_python_number(value: Any) -> bool:
    return type(value) in (int, float)


def _dtype_of(value: Any) -> np.dtype[Any]:
    return value.dtype if isinstance(value, Tracer) else np.asarray(value).dtype


class _FormulaRecorder:
    """The steps and operands of a formula that is being traced."""

    def __init__(self) -> None:
        self.steps: list[FormulaOp] = []
        self.operands: list[Operand] = []

    def add(
        self, operation: str, dtype: np.dtype[Any], inputs: Sequence[Tracer] = (), number: float = 0
    ) -> Tracer:
        if (name := name_of(dtype)) not in _STORED_TYPES:
            raise NotLowerableError(f"generated code has no arithmetic in {dtype}")
        self.steps.append(FormulaOp(operation, name, tuple([x.index for x in inputs]), number))
        return Tracer(self, len(self.steps) - 1)

    def argument(self, given: Operand | DTypeLike) -> Any:
        if not isinstance(given, Operand):
            return self.add("result", np.dtype(given))
        require_numpy_type(given)
        return self._read(given) if given.value is None else given.value

    def lift(self, value: Any, dtype: np.dtype[Any]) -> Tracer:
        """Turn a tracer, a number or a constant array into a tracer of this type."""
        if isinstance(value, Tracer):
            return value.astype(dtype)
        values = np.asarray(value).astype(dtype)
        if type(value) is int and dtype.kind in "iu" and values.item() != value:
            raise NotLowerableError(f"the constant {value} does not fit {dtype}")
        if values.size == 1 or (values.size and _is_uniform(values)):
            number = values.item(0)
            if number != number and not np.signbit(number):
                number = math.nan  # Steps that hold NaN are equal only if it is the same object.
            if repr(number) != "-0.0":  # As a step, it would equal 0.0 and share its code.
                return self.add("constant", dtype, number=number)
        return self._read(Operand.constant(values))

    def lookup(self, table: Any, index: Tracer) -> Tracer:
        if not isinstance(table, np.ndarray) or table.ndim != 1 or table.size == 0:
            raise NotLowerableError("a lookup table is not a constant vector")
        inside: Any = np.clip(cast(Any, index.astype(np.int32)), 0, table.size - 1)
        return self.add("lookup", table.dtype, [inside], self._number(Operand.constant(table)))

    def replay(self, formula: Formula, replacements: dict[Operand, Tracer]) -> Tracer:
        values: list[Tracer] = []
        for step in formula.steps:
            number = step.number
            if step.operation in ("read", "lookup"):
                operand = formula.operands[int(number)]
                if operand in replacements:
                    values.append(replacements[operand])
                    continue
                number = self._number(operand)
            arguments = [values[index] for index in step.arguments]
            values.append(self.add(step.operation, np.dtype(step.dtype), arguments, number))
        return values[-1]

    def finish(self, value: Any) -> Formula:
        if not isinstance(value, Tracer):
            raise NotLowerableError("its result does not depend on its inputs")
        if value.index != len(self.steps) - 1:
            self.steps.append(self.steps[value.index])
        return Formula(tuple(self.steps), tuple(self.operands))

    def _read(self, operand: Operand) -> Tracer:
        return self.add("read", operand.type.dtype, number=self._number(operand))

    def _number(self, operand: Operand) -> int:
        if operand not in self.operands:
            self.operands.append(operand)
        return self.operands.index(operand)
