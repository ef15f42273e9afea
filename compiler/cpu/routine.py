"""A `Routine` is one generated function, and a `RoutineCall` applies it to particular tensors.

A routine divides its output into independent work items, such as rows. It computes any range of
them, which is how several threads share one call.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import count

from lucilite.compiler.cache.constants import SharedConstant
from lucilite.compiler.cpu.llvm.ir import (
    INT64,
    POINTER,
    Function,
    Type,
    Value,
    index_type,
    is_static,
)
from lucilite.compiler.cpu.llvm.subnormals import flushing
from lucilite.compiler.cpu.size_arguments import with_sizes
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.operand import Operand
from lucilite.kernels.record import record, unique_record
from lucilite.models.element_type import Array

ENTRY = "entry"
ARGUMENT_BYTES = 8  # Their spacing in a routine's table, on 32-bit targets too.

# An operator that would need more scratch memory per thread falls back to its NumPy kernel.
MAX_SCRATCH_BYTES = 2**28

MAX_DYNAMIC_ITEMS = 2**31  # A call with more has its sizes compiled in.

# A tensor, or a function that packs a constant. Packing is deferred because many calls are built
# only to compare their costs.
Pointer = Operand | Callable[[], Array | SharedConstant]


@record
class RoutineArguments:
    """The parameters of a generated function. It computes the items in `range(first, last)`."""

    function: Function
    table: Value  # Points to the addresses of the call's tensors and constants, after its sizes.
    scratch: Value  # Memory that is private to the calling thread.
    first: Value
    last: Value

    def pointers(self, number: int) -> list[Value]:
        return [(self.table + ARGUMENT_BYTES * index).load(POINTER) for index in range(number)]


@record
class Routine:
    """Everything that one generated function depends on. No field may hold text from a model.

    Its `repr` is its cache key, so equal routines are compiled only once. In `emit`, an integer
    field that holds a dynamic size is a `Value`, much as a tracer takes the place of an array.
    Arithmetic works on it. As a condition it is true, meaning "may not be 0". Compare it with a
    number only after `is_static`.
    """

    target: Target

    @property
    def kind(self) -> str:
        return type(self).__name__.removesuffix("Routine").lower()

    @property
    def flushes_subnormals(self) -> bool:
        """Whether it treats subnormal floats as 0, because multiplying them can be very slow."""
        return False

    def emit(self, arguments: RoutineArguments) -> None:
        raise NotImplementedError

    def render(self) -> str:
        index = index_type(self.target)
        function = Function(ENTRY, self.target, POINTER, POINTER, index, index)
        arguments = RoutineArguments(function, *function.parameters)
        offsets = count(-ARGUMENT_BYTES, -ARGUMENT_BYTES)
        sized = with_sizes(self, lambda: function.dynamic_size(arguments.table, next(offsets)))
        with flushing(function, self.target) if self.flushes_subnormals else nullcontext():
            sized.emit(arguments)
        return str(function)


@unique_record
class RoutineCall:
    routine: Routine
    pointers: Sequence[Pointer]
    items: int
    cycles: float  # An estimate for all items. It selects the routine and the number of threads.
    scratch_bytes: int = 0
    sizes: Sequence[int] = ()  # The values of the routine's dynamic sizes.
    # Where the shape varies, the routine is chosen by this in place of `cycles`, so that all sizes
    # share one packing of the weights. It is for one output pixel of a large image.
    typical_cycles: float = 0


def ceil_div(a: int, b: int) -> int:
    return (a + (b - 1)) // b


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple


def unravel(item: Value, extents: Sequence[int]) -> list[Value]:
    """Convert a flat index to a position in a grid, as `np.unravel_index` does."""
    position = []
    for extent in reversed(extents[1:]):
        is_fast = is_static(extent) or item.type != INT64
        quotient = item // extent if is_fast else _times_reciprocal(item, extent)
        position.append(item - quotient * extent)
        item = quotient
    return [item, *reversed(position)] if extents else []


def _times_reciprocal(item: Value, extent: int) -> Value:
    """Divide once on entry, and not for each item. It is exact below `MAX_DYNAMIC_ITEMS`."""
    reciprocal = item.like((2**63 - 1) // extent + 1)
    a, b = (each.cast("zext", Type("i128")) for each in (item, reciprocal))
    return (a * b >> 63).cast("trunc", INT64)
