"""Keep a NaN, an infinity or an outlier from spreading through a patch of Winograd's method.

The transforms mix all 36 inputs of a patch into each of its 16 outputs, and rely on the unwanted
terms to cancel. In floats they cancel only to within the rounding error of the largest input. So a
patch is computed directly if the values in one of its windows are far smaller than the rest.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np

from lucilite.compiler.cpu.llvm import vectors
from lucilite.compiler.cpu.llvm.ir import Function, Type, Value, Variable
from lucilite.compiler.cpu.matmul.winograd_transforms import POINTS
from lucilite.models.element_type import Array

# The root mean square of a patch may be this many times that of its smallest window. At the limit,
# that window's rounding error is about 1e-5 of its result.
_LARGEST_RATIO = 32

# The square of an input beyond 2**64 overflows, and so fails the test. With weights up to this
# size, smaller inputs cannot overflow in the transforms either.
LARGEST_WEIGHT = 2.0**32

# The 16 inner pixels of a patch form four 2x2 blocks, and each 3x3 window holds one whole block.
_BLOCK_OF_LINE = {1: 0, 2: 0, 3: 1, 4: 1}  # By row, or by column.
_BLOCKS = 4


class OutlierTest:
    """Compares the sum of squares of a patch with that of each of its blocks."""

    def __init__(self, f: Function, vector: Type) -> None:
        # One sum per block in row-major order, then one for the outer ring. Lanes are channels.
        self._sums = [Variable(f.constant(vector, 0)) for _ in range(_BLOCKS + 1)]

    def add_column(self, x: int, column: Sequence[Value], importance: Value) -> None:
        """Add the squares of one vector of channels, in one column of the patch."""
        parts = defaultdict(list)
        for y, value in enumerate(column):
            is_inner = x in _BLOCK_OF_LINE and y in _BLOCK_OF_LINE
            parts[2 * _BLOCK_OF_LINE[y] + _BLOCK_OF_LINE[x] if is_inner else _BLOCKS].append(value)
        for part, values in parts.items():
            total = self._sums[part]
            total.set(vectors.sum_of_squares(values).multiply_add(importance, total.get()))

    def fails(self, channels: int, output_rows: Value) -> Value:
        """Whether the patch must be computed directly. NaN and infinity fail every comparison."""
        *blocks, edge = (total.get() for total in self._sums)
        whole, limit = reduce(Value.__add__, blocks, edge), (POINTS * _LARGEST_RATIO) ** 2 / _BLOCKS
        # The lower blocks belong to the last two output rows, which may lie below the image.
        blocks[2:] = [(output_rows > 2).choose(blocks[2 + x], blocks[x]) for x in range(2)]
        excesses = [block.multiply_add(-limit, whole) for block in blocks]
        f, lanes = whole.function, whole.type.lanes
        if channels < lanes:  # The other lanes hold the next pixel, or nothing at all.
            is_channel = f.vector("i1", [lane < channels for lane in range(lanes)])
            excesses = [is_channel.choose(excess, 0) for excess in excesses]
        totals = vectors.add_neighbours(
            vectors.add_neighbours(*excesses[:2]), vectors.add_neighbours(*excesses[2:])
        )
        while totals.type.lanes > _BLOCKS:
            half = totals.type.lanes // 2
            totals = vectors.add_neighbours(totals.part(0, half), totals.part(half, half))
        return ~vectors.all_lanes(totals <= 0)


def channel_importance(weights: Array) -> Array:
    """The weight of each input channel's square: its largest relative weight in any filter."""
    sizes = np.abs(weights).max((1, 2))
    shares = sizes / sizes.max(1, keepdims=True, initial=np.finfo(np.float32).tiny)
    importance: Array = np.square(shares.max(0))
    return importance
