"""Lower NumPy code on whole arrays to primitives, by running it on tracers.

Elementwise operations are deferred, and become one formula when a reduction, a copy, a product or
the output needs their values in memory. An operation with no primitive raises NotLowerableError.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.loops import counted, is_worth_a_loop
from lucilite.kernels.bases.products import real_product
from lucilite.kernels.bases.rearranging import sections
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.operand import Operand, resolve_axis
from lucilite.kernels.primitives import (
    Assign,
    Blocks,
    Combine,
    Copy,
    Elementwise,
    Gather,
    Guard,
    Primitive,
    Reduction,
    Scatter,
    View,
)
from lucilite.kernels.primitives.formula import (
    ArrayPlaceholder,
    Formula,
    Function,
    decline_options,
    require_numpy_type,
    untraceable,
)
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_COMBINES: dict[np.ufunc, Combine] = {
    np.add: "sum",
    **dict.fromkeys((np.maximum, np.fmax, np.logical_or), "max"),
    **dict.fromkeys((np.minimum, np.fmin, np.logical_and), "min"),
}
_FLOAT_COMBINES: dict[np.ufunc, Combine] = {
    **_COMBINES,
    np.maximum: "max_or_nan",
    np.minimum: "min_or_nan",
}
# For each function that ignores NaN, the faster one that is equivalent when there is no NaN.
_IGNORING_NAN: dict[np.ufunc, np.ufunc] = {np.fmax: np.maximum, np.fmin: np.minimum}


class TracedKernel(Kernel):
    """Lowers by tracing `execute`."""

    def lower(self, *inputs: Any) -> list[Primitive]:
        trace = Trace()
        results = self.execute(*(operand and trace.array(operand) for operand in inputs))
        listed = results if isinstance(results, list) else [results]
        for result, output in zip(listed, self.outputs, strict=True):
            trace.store(result, output)
        return trace.primitives


def computed_once(x: Any) -> Any:
    """Store a traced array in memory, so that its users do not each compute it again."""
    if isinstance(x, Traced):
        x.trace.operand(x)
    return x


def take_or_fill(x: Any, positions: Array, axis: int, fill: Any) -> Any:
    """Like `x.take`, but a position outside the axis gives `fill`, an array of one element."""
    size = x.shape[axis]
    is_inside = (positions >= 0) & (positions < size)
    if not is_inside.all():
        x = np.concatenate([x, broadcast(fill, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))], axis)
    return x.take(np.where(is_inside, positions, size).ravel(), axis)


def broadcast(x: Any, shape: Shape) -> Any:
    view = partial(np.broadcast_to, shape=shape)
    return x.viewed(view) if isinstance(x, Traced) else view(x)


class Trace:
    """Collects the primitives that traced code produces."""

    def __init__(self) -> None:
        self.primitives: list[Primitive] = []

    def array(self, operand: Operand) -> Any:
        """The operand's value if that is known, and otherwise a tracer."""
        require_numpy_type(operand)
        if not operand.size:
            raise NotLowerableError("an input is empty")
        if operand.value is not None:
            return operand.value
        return Traced(self, operand.type.dtype, operand.shape, operand)

    def add(self, *primitives: Any) -> Any:
        """Record primitives, and return a tracer for the last one's target."""
        self.primitives += primitives
        return self.array(primitives[-1].target)

    def operand(self, x: "Traced | Array") -> Operand:
        """The operand that holds the array. A deferred computation is emitted now."""
        if not isinstance(x, Traced):
            return Operand.constant(_snapshot(np.asarray(x)))
        if x.operand is None:
            target = Operand.temporary(x.dtype, x.shape)
            self.primitives.append(Elementwise(target, x.formula()))
            x.operand = target
        return x.operand

    def require(
        self, holds: Any, otherwise: Callable[..., object], *check_operands: Operand
    ) -> None:
        """Add a run-time check. If it fails, `otherwise` gets the operands' values and raises."""
        if not isinstance(holds, Traced):
            if not holds.all():
                raise NotLowerableError("its constant inputs make it fail if it runs")
            return
        condition = holds if holds.size == 1 else holds.all()
        self.primitives.append(Guard(self.operand(condition), otherwise, check_operands))

    def store(self, x: "Traced | Array", target: Operand) -> None:
        """Write the array to a target of the same size, which nothing else may write."""
        x = x.astype(target.type.dtype)
        if isinstance(x, Traced) and x.operand is None and x.shape == target.shape:
            self.primitives.append(Elementwise(target, x.formula()))
            x.operand = target
        else:
            self.primitives.append(Copy.whole(self.operand(x), target))


def _no_positional_options(method: Function) -> Function:
    """Fall back to NumPy if options that we do not trace, such as `out`, are given by position."""

    @wraps(method)
    def checked(*arguments: Any, **options: Any) -> Any:
        if len(arguments) > method.__code__.co_argcount:
            raise untraceable(f"{method.__name__} with so many positional arguments")
        return method(*arguments, **options)

    return cast(Function, checked)


class Traced(ArrayPlaceholder):
    """A tracer: an array that is either stored in `operand` or is still `function(*arguments)`."""

    function: Callable[..., Any]
    arguments: Sequence[Any] = ()

    def __init__(
        self, trace: Trace, dtype: np.dtype[Any], shape: Shape, operand: Operand | None = None
    ) -> None:
        self.trace, self.dtype, self.shape, self.operand = trace, dtype, shape, operand
        self.ndim, self.size = len(shape), math.prod(shape)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> "Traced":
        arguments = tuple(map(_snapshot, arguments))
        shapes = [x.shape if isinstance(x, Traced) else np.shape(x) for x in arguments]
        samples = [np.ones(1, x.dtype) if _is_array(x) else x for x in arguments]
        try:
            dtype = function(*samples).dtype
        except OverflowError as error:  # `clip` takes such limits, and `maximum` does not.
            raise NotLowerableError(f"a constant does not fit: {error}") from None
        result = Traced(self.trace, dtype, np.broadcast_shapes(*shapes))
        result.function, result.arguments = function, arguments
        for x in filter(_is_pending, arguments):
            # A broadcast value is recomputed for each use, so store it if it takes several steps.
            if x.size < result.size and any(map(_is_pending, x.arguments)):
                computed_once(x)
        return result

    def formula(self) -> Formula:
        return Formula.of_reads(lambda read: self._value(read, {}))

    @_no_positional_options
    def astype(self, dtype: DTypeLike, copy: bool = True, **options: Any) -> "Traced":
        decline_options("astype", options)
        return self if self.dtype == dtype else self.apply(lambda x: x.astype(dtype), self)

    @_no_positional_options
    def sum(self, axis: int | None = None, dtype: DTypeLike | None = None, **options: Any) -> Any:
        return self._reduced(np.add, axis, dtype, **options)

    @_no_positional_options
    def mean(self, axis: int | None = None, *, keepdims: bool = False, **options: Any) -> Any:
        decline_options("mean", options)
        total = self.sum(axis, np.ones(1, self.dtype).mean().dtype, keepdims=keepdims)
        return total / (self.size // total.size)

    @_no_positional_options
    def max(self, axis: int | None = None, **options: Any) -> Any:
        return self._reduced(np.maximum, axis, **options)

    @_no_positional_options
    def min(self, axis: int | None = None, **options: Any) -> Any:
        return self._reduced(np.minimum, axis, **options)

    @_no_positional_options
    def all(self, axis: int | None = None, **options: Any) -> Any:
        return self._reduced(np.logical_and, axis, **options)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        decline_options("reshape", options)
        wanted = self._shape_only().reshape(*shape).shape
        if wanted == self.shape:
            return self
        return self.trace.add(
            Copy.whole(self.trace.operand(self), Operand.temporary(self.dtype, wanted))
        )

    @_no_positional_options
    def take(self, positions: Array, axis: int | None = None, **options: Any) -> Any:
        decline_options("take", options)
        if np.asarray(positions).ndim != 1:
            raise untraceable("take with positions that are not a vector")
        axis = self._one_axis(axis)
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        starts = Operand.constant(np.arange(self.shape[axis], dtype=np.int32).take(positions))
        blocks = Blocks(self.shape, (*before, 1, *after), starts, axis, depth=1)
        target = Operand.temporary(self.dtype, (*before, len(positions), *after))
        return self.trace.add(Gather(self.trace.operand(self), target, blocks))

    def transpose(self, *order: Any) -> Any:
        return self.viewed(lambda x: x.transpose(*order))

    def swapaxes(self, first: int, second: int) -> Any:
        return self.viewed(lambda x: x.swapaxes(first, second))

    def viewed(self, view: View) -> Any:
        target = Operand.temporary(self.dtype, view(self._shape_only()).shape)
        copy = Copy.of_view(self.trace.operand(self), view, target)
        return self.reshape(target.shape) if copy.is_identity else self.trace.add(copy)

    def __getitem__(self, subscripts: Any) -> Any:
        return self.viewed(operator.itemgetter(subscripts))

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce":
            return self._reduced(ufunc, **options)
        if method == "accumulate" and ufunc in (np.add, np.multiply):
            return self._accumulated(ufunc, **options)
        if ufunc is np.matmul and not options:
            return self.trace.add(*real_product(*map(self.trace.operand, inputs)))
        dtype = options.pop("dtype", None)
        decline_options(ufunc.__name__, options)
        if method != "__call__" or ufunc.nout != 1 or ufunc.signature:
            raise untraceable(f"np.{ufunc.__name__}")
        return self.apply(partial(ufunc, dtype=dtype), *inputs)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        axis = options.pop("axis", 0)
        decline_options(function.__name__, options)
        match inputs:
            case _, _, _ if function in (np.where, np.clip):
                return self.apply(function, *inputs)
            case parts, *given if function is np.concatenate and len(given) < 2:
                return self._joined(parts, self._one_axis(*given or [axis]))
            case _, int(count), *given if function is np.split:
                axis = self._one_axis(*given or [axis])
                lengths = [part.shape[axis] for part in np.split(self._shape_only(), count, axis)]
                return list(map(self.viewed, sections(axis, lengths)))
        raise untraceable(f"np.{function.__name__}")

    def _one_axis(self, axis: Any) -> int:
        if not isinstance(axis, int | np.integer):
            raise untraceable("work along several axes at once")
        return resolve_axis(int(axis), self.ndim)

    def _shape_only(self) -> Array:
        return np.broadcast_to(False, self.shape)

    def _value(self, read: Callable[[Operand], Any], known: dict[int, Any]) -> Any:
        if id(self) not in known:
            values = (x._value(read, known) if isinstance(x, Traced) else x for x in self.arguments)
            value = read(self.operand) if self.operand else self.function(*values)
            known[id(self)] = value.astype(self.dtype)
        return known[id(self)]

    def _reduced(
        self,
        ufunc: np.ufunc,
        axis: int | None = 0,
        dtype: DTypeLike | None = None,
        keepdims: bool = False,
        initial: Any = None,
        sequential: bool = False,
        **options: Any,
    ) -> Any:
        decline_options(f"{ufunc.__name__}.reduce", options)
        wanted = ufunc.reduce(np.ones(1, self.dtype), dtype=dtype).dtype
        if ufunc is np.add and wanted == np.int64 and not initial:
            return self._wide_sum(axis, keepdims)
        is_float = wanted.kind == "f"
        combined = np.dtype(np.float32 if is_float else np.int32)
        if ufunc not in _COMBINES or not np.can_cast(wanted, combined) or wanted == np.float16:
            raise NotLowerableError(f"generated code has no {ufunc.__name__}.reduce in {wanted}")
        if is_float and ufunc in _IGNORING_NAN and (initial is None or np.isnan(initial)):
            # With nothing but NaN to combine, NumPy gives NaN and the primitive an infinity.
            raise untraceable(f"np.{ufunc.__name__}.reduce without an initial value")
        # NumPy converts each value first. The primitive widens integers by itself.
        is_widened = not is_float and np.can_cast(self.dtype, wanted)
        source = self.trace.operand(self if is_widened else self.astype(wanted))

        first = 0 if axis is None else self._one_axis(axis)
        stop = self.ndim if axis is None else first + 1
        outer, inner = self.shape[:first], self.shape[stop:]
        sizes = math.prod(self.shape[first:stop]), math.prod(inner)
        target = Operand.temporary(wanted, outer + (1,) * (stop - first) * keepdims + inner)
        formula = Formula.trace(lambda x: x.astype(wanted), combined)
        combine = (_FLOAT_COMBINES if is_float else _COMBINES)[ufunc]
        result = self.trace.add(Reduction(source, target, formula, combine, *sizes, sequential))
        if initial is None or initial == ufunc.identity:
            return result
        return _IGNORING_NAN.get(ufunc, ufunc)(result, wanted.type(initial))

    def _wide_sum(self, axis: int | None, keepdims: bool) -> Any:
        """The primitive adds in int32, so add a few bits of each term at a time."""
        count = self.size if axis is None else self.shape[self._one_axis(axis)]
        step, x = 31 - count.bit_length(), computed_once(self)
        if step < 1 or x.dtype.kind == "f":
            raise NotLowerableError("generated code has no such add.reduce in int64")
        total, bits = 0, 8 * x.dtype.itemsize
        for shift in range(0, bits, step):
            digits = x >> shift if shift else x
            digits = digits & (1 << step) - 1 if shift + step < bits else digits
            sums = digits.astype(np.int32).sum(axis, np.int32, keepdims=keepdims)
            total = total + (sums.astype(np.int64) << shift)
        return total

    def _accumulated(
        self, ufunc: np.ufunc, axis: int = 0, dtype: DTypeLike | None = None, **options: Any
    ) -> Any:
        """Running sums or products, as a loop along the axis."""
        decline_options(f"{ufunc.__name__}.accumulate", options)
        trace, body, axis = self.trace, Trace(), self._one_axis(axis)
        count, block = self.shape[axis], (*self.shape[:axis], 1, *self.shape[axis + 1 :])
        if not is_worth_a_loop(count, self.size // count):
            raise NotLowerableError("NumPy is faster along so long an axis with so few rows")
        wanted = ufunc.accumulate(np.ones(1, self.dtype), dtype=dtype).dtype
        position, total = Operand.temporary(np.int32, ()), Operand.temporary(wanted, block)
        blocks = Blocks(self.shape, block, position, axis, depth=1)
        term = body.add(Gather(trace.operand(self), Operand.temporary(self.dtype, block), blocks))
        latest = body.operand(ufunc(body.array(total), term.astype(wanted)))
        totals = Operand.temporary(wanted, self.shape)
        steps = [*body.primitives, Assign(latest, total), Scatter(latest, totals, blocks)]
        start = np.full(block, -0.0 if ufunc is np.add else 1).astype(wanted)  # 0.0 + -0.0 is 0.0.
        trace.primitives += [Assign(trace.operand(start), total), *counted(position, count, steps)]
        return trace.array(totals)

    def _joined(self, parts: Sequence[Any], axis: int) -> Any:
        if len(parts) == 1:
            return self
        parts = [part if isinstance(part, Traced) else np.asarray(part) for part in parts]
        dtype = np.result_type(*(part.dtype for part in parts))
        lengths = [part.shape[axis] for part in parts]
        whole = Operand.temporary(
            dtype, (*self.shape[:axis], sum(lengths), *self.shape[axis + 1 :])
        )
        sources = [self.trace.operand(part.astype(dtype)) for part in parts]
        places = zip(sources, sections(axis, lengths), strict=True)
        return self.trace.add(*(Copy.into_view(source, whole, place) for source, place in places))


def _is_array(x: Any) -> bool:
    return isinstance(x, Traced) or np.ndim(x) > 0


def _is_pending(x: Any) -> bool:
    return isinstance(x, Traced) and x.operand is None


def _snapshot(x: Any) -> Any:
    """Copy a mutable constant, since the traced code may change it before it is read."""
    return np.array(x) if isinstance(x, list | tuple) or _can_change(x) else x


def _can_change(x: Any) -> bool:
    return isinstance(x, np.ndarray) and (x.flags.writeable or _can_change(x.base))
