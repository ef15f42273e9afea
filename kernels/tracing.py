"""Lower NumPy code on whole arrays to primitives, by running it on stand-ins.

Elementwise work waits, and becomes one formula once its values are needed in memory: by a
reduction, a move, a product or the output. Whatever has no primitive raises NotLowerableError.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.formula import Formula, WholeArray
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import (
    Blocks,
    Combine,
    Copy,
    Elementwise,
    Gather,
    Guard,
    Primitive,
    Reduction,
    View,
)
from lucilite.kernels.products import real_product
from lucilite.kernels.rearranging import sections
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

_COMBINES: dict[np.ufunc, Combine] = {
    np.add: "sum",
    np.maximum: "max_or_nan",
    **dict.fromkeys((np.fmax, np.logical_or), "max"),
    **dict.fromkeys((np.fmin, np.logical_and), "min"),
}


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
    """The same array. If it is traced, its users read it from memory and do not each compute it."""
    if isinstance(x, Traced):
        x.trace.operand(x)
    return x


class Trace:
    """The primitives so far."""

    def __init__(self) -> None:
        self.primitives: list[Primitive] = []

    def array(self, operand: Operand) -> Any:
        """The operand's value if that is known, and otherwise a stand-in."""
        is_native = operand.type.packed_bits or str(operand.type) == operand.type.dtype.name
        if not (operand.size and is_native):
            raise NotLowerableError
        if operand.value is not None:
            return operand.value
        return Traced(self, operand.type.dtype, operand.shape, operand)

    def add(self, *primitives: Any) -> Any:
        """Record primitives, and give the last one's target."""
        self.primitives += primitives
        return self.array(primitives[-1].target)

    def operand(self, x: "Traced | Array") -> Operand:
        """Where the array is in memory."""
        if not isinstance(x, Traced):
            return Operand.constant(np.asarray(x))
        if x.operand is None:
            target = Operand.temporary(x.dtype, x.shape)
            self.primitives.append(Elementwise(target, x.formula()))
            x.operand = target
        return x.operand

    def require(self, holds: Any, otherwise: Callable[..., object], *witnesses: Operand) -> None:
        """Unless all of an array is true, `otherwise` takes the witnesses' values, and raises."""
        if not isinstance(holds, Traced):
            if not holds.all():
                raise NotLowerableError  # It fails only if it runs.
            return
        condition = holds if holds.size == 1 else holds.all()
        self.primitives.append(Guard(self.operand(condition), otherwise, witnesses))

    def store(self, x: "Traced | Array", target: Operand) -> None:
        """Give a target of the same size the array's values. It must be written nowhere else."""
        x = x.astype(target.type.dtype)
        if isinstance(x, Traced) and x.operand is None and x.shape == target.shape:
            self.primitives.append(Elementwise(target, x.formula()))
            x.operand = target
        else:
            self.primitives.append(Copy.whole(self.operand(x), target))


class Traced(NDArrayOperatorsMixin, WholeArray):
    """An array that is in `operand`, or that waits to be computed as `function(*arguments)`."""

    function: Callable[..., Any]
    arguments: Sequence[Any] = ()

    def __init__(
        self, trace: Trace, dtype: np.dtype[Any], shape: Shape, operand: Operand | None = None
    ) -> None:
        self.trace, self.dtype, self.shape, self.operand = trace, dtype, shape, operand
        self.ndim, self.size = len(shape), math.prod(shape)

    def apply(self, function: Callable[..., Any], *arguments: Any) -> "Traced":
        shapes = [x.shape if isinstance(x, Traced) else np.shape(x) for x in arguments]
        samples = [np.ones(1, x.dtype) if _is_array(x) else x for x in arguments]
        result = Traced(self.trace, function(*samples).dtype, np.broadcast_shapes(*shapes))
        result.function, result.arguments = function, arguments
        for x in filter(_is_waiting, arguments):
            # What is broadcast would be computed again for each use, which only one step is worth.
            if x.size < result.size and any(map(_is_waiting, x.arguments)):
                computed_once(x)
        return result

    def formula(self) -> Formula:
        return Formula.of_reads(lambda read: self._value(read, {}))

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "Traced":
        return self if self.dtype == dtype else self.apply(lambda x: x.astype(dtype), self)

    def clip(self, low: Any, high: Any) -> Any:
        return np.minimum(np.maximum(self, low), high)

    def sum(self, axis: int, dtype: DTypeLike | None = None, **options: Any) -> Any:
        return self._reduced(np.add, axis, dtype, **options)

    def mean(self, axis: int, **options: Any) -> Any:
        return self.sum(axis, **options) / self.shape[axis]

    def max(self, axis: int, **options: Any) -> Any:
        """Unlike NumPy's, this leaves NaN aside; so does `min`."""
        return self._reduced(np.fmax, axis, **options)

    def min(self, axis: int, **options: Any) -> Any:
        return self._reduced(np.fmin, axis, **options)

    def all(self) -> Any:
        return self._reduced(np.logical_and, None)

    def reshape(self, *shape: Any) -> Any:
        wanted = self._blank().reshape(*shape).shape
        if wanted == self.shape:
            return self
        return self.trace.add(
            Copy.whole(self.trace.operand(self), Operand.temporary(self.dtype, wanted))
        )

    def take(self, positions: Array, axis: int) -> Any:
        """For a vector of known positions, none of them negative."""
        before, after = self.shape[:axis], self.shape[axis + 1 :]
        starts = Operand.constant(positions.astype(np.int32))
        blocks = Blocks(self.shape, (*before, 1, *after), starts, axis, depth=1)
        target = Operand.temporary(self.dtype, (*before, len(positions), *after))
        return self.trace.add(Gather(self.trace.operand(self), target, blocks))

    def transpose(self, order: Sequence[int]) -> Any:
        return self.viewed(lambda x: x.transpose(order))

    def swapaxes(self, first: int, second: int) -> Any:
        return self.viewed(lambda x: x.swapaxes(first, second))

    def viewed(self, view: View) -> Any:
        target = Operand.temporary(self.dtype, view(self._blank()).shape)
        copy = Copy.of_view(self.trace.operand(self), view, target)
        return self.reshape(target.shape) if copy.is_identity else self.trace.add(copy)

    def __getitem__(self, subscripts: Any) -> Any:
        return self.viewed(operator.itemgetter(subscripts))

    def __len__(self) -> int:
        return self.shape[0]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce":
            return self._reduced(ufunc, **options)
        if ufunc is np.matmul:
            return self.trace.add(*real_product(*map(self.trace.operand, inputs)))
        if method != "__call__" or ufunc.signature:
            raise NotLowerableError
        options.pop("out", None)  # `x += y` gives a new array.
        return self.apply(partial(ufunc, **options), *inputs)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        if function in (np.where, np.clip) and not options:
            return self.apply(function, *inputs)
        if function is np.concatenate:
            return self._joined(*inputs, **options)
        if function is np.split:
            _, count, axis = inputs
            lengths = [self.shape[axis] // count] * count
            return list(map(self.viewed, sections(axis % self.ndim, lengths)))
        raise NotLowerableError

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise NotLowerableError

    __array__ = __bool__ = __iter__ = __setitem__ = copy = cumsum = view = _refuse

    def _blank(self) -> Array:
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
        axis: int | None,
        dtype: DTypeLike | None = None,
        keepdims: bool = False,
        initial: Any = None,
        in_turn: bool = False,
    ) -> Any:
        wanted = ufunc.reduce(np.ones(1, self.dtype), dtype=dtype).dtype
        combined = np.dtype(np.float32 if self.dtype.kind == "f" else np.int32)
        if ufunc not in _COMBINES or wanted.itemsize > combined.itemsize:
            raise NotLowerableError
        first, stop = (0, self.ndim) if axis is None else (axis % self.ndim, axis % self.ndim + 1)
        outer, inner = self.shape[:first], self.shape[stop:]
        sizes = math.prod(self.shape[first:stop]), math.prod(inner)
        target = Operand.temporary(wanted, outer + (1,) * keepdims + inner)
        formula = Formula.trace(lambda x: x.astype(wanted), combined)
        source, combine = self.trace.operand(self), _COMBINES[ufunc]
        result = self.trace.add(Reduction(source, target, formula, combine, *sizes, in_turn))
        if initial is None or combine == "sum" or wanted.kind == "b":
            return result
        return (np.minimum if combine == "min" else np.maximum)(result, initial)

    def _joined(self, parts: Sequence[Any], axis: int = 0) -> Any:
        if len(parts) == 1:
            return self
        axis, dtype = axis % self.ndim, np.result_type(*(part.dtype for part in parts))
        lengths = [part.shape[axis] for part in parts]
        whole = Operand.temporary(
            dtype, (*self.shape[:axis], sum(lengths), *self.shape[axis + 1 :])
        )
        sources = [self.trace.operand(part.astype(dtype)) for part in parts]
        places = zip(sources, sections(axis, lengths), strict=True)
        return self.trace.add(*(Copy.into_view(source, whole, place) for source, place in places))


def _is_array(x: Any) -> bool:
    return isinstance(x, Traced) or np.ndim(x) > 0


def _is_waiting(x: Any) -> bool:
    return isinstance(x, Traced) and x.operand is None
