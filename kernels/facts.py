"""What the tools need to know about an operator without running it.

The interpreter reads none of this. Each fact has a default, so a kernel declares only those that
apply. The tools read them from the builtin kernel, even when a user's kernel replaces it.
"""

import math
from collections.abc import Callable, Hashable
from fractions import Fraction
from types import EllipsisType
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from lucilite.kernels.operator_view import Bounds, OperatorScales, OperatorView
from lucilite.models.element_type import Array
from lucilite.models.graph import Operator, Shape

InputRole = Literal[
    "data",  # Its values are copied to the output.
    "arithmetic",  # It is added, multiplied or negated, so the result is about as large.
    "divisor",  # Like "arithmetic", but an integer must not be zero.
    "positive",  # It must not be negative.
    "index",  # It must be less than `index_bound()`.
    "position",  # Consecutive tokens' places in a cache, whose length is `index_bound()`.
    "mask",  # It is added to attention's scores.
    "axis",  # It names axes of the first input.
    "shape",  # It is the output's shape.
    "handle",  # It names a variable or table that several operators share.
    "any",  # Every value is valid, and none reaches the output.
]
InputRoles = tuple[InputRole | Bounds | EllipsisType | None, ...]


class SumOperands(NamedTuple):
    """The positions of the inputs that make one sum of products, and the weights' layout."""

    x: int
    weights: int
    bias: int | None
    channel_axis: int = 0
    weights_rank: int = 2


class Footprint(NamedTuple):
    """Output `o` along `axis` reads only inputs from `o * step + low` to `o * step + high`.

    Shifting the input shifts the output, if both shifts are integers. Positions outside the input
    are padding, which may be of any kind.
    """

    axis: int
    step: Fraction | int = 1
    low: Fraction | int = 0
    high: Fraction | int = 0
    drift: float = 0  # How far, in inputs, the positions that it reads stray from that pattern.

    @classmethod
    def of_blocks(cls, axis: int, inputs: int, outputs: int) -> Self:
        """An axis whose elements are each split into a block, or are joined in blocks."""
        step = Fraction(inputs, outputs)
        return cls(axis, step, min(step, Fraction(1)) - 1, max(step, Fraction(1)) - 1)

    @classmethod
    def of_broadcast(cls, shape: Shape, axis: int, output: Shape) -> Self | None:
        """For an elementwise operator. An axis that it repeats is read by every output."""
        at = axis + len(output) - len(shape)
        return cls(at) if at >= 0 and shape[axis] == output[at] else None

    @classmethod
    def of_view(cls, shape: Shape, axis: int, view: Callable[[Array], Array]) -> Self | None:
        """For a view that slices or transposes, found by applying it to each element's position."""
        along = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
        positions = view(np.broadcast_to(along, shape))
        for at, (size, stride) in enumerate(zip(positions.shape, positions.strides, strict=True)):
            if size > 1 and stride > 0 and positions.size:
                first = int(positions.flat[0])
                return cls(at, stride // positions.itemsize, first, first)
        return None


class OperatorFacts:
    # For each input: a role, its `Bounds`, or None. A final `...` repeats the entry before it.
    input_roles: ClassVar[InputRoles] = ()
    # The output holds the first input's values in the same order; only the shape or type changes.
    preserves_values: ClassVar[bool] = False
    # The output holds the input's real values, and only their quantization changes.
    only_requantizes: ClassVar[bool] = False
    # It only moves, selects or counts values, though no input has the role "data".
    never_rounds: ClassVar[bool] = False
    # No output value has a larger magnitude than the largest input value.
    keeps_range: ClassVar[bool] = False
    # Non-negative inputs give a non-negative output, even though its range may grow.
    keeps_sign: ClassVar[bool] = False
    # The real values that the output can take, whatever the inputs.
    output_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    # A float result jumps where an input crosses a boundary, so the last bit can change it a lot.
    is_discontinuous: ClassVar[bool] = False
    # Without a seed, the results differ on every run.
    is_random: ClassVar[bool] = False
    # The output's last axis is known to hold the channels or classes.
    is_channels_last: ClassVar[bool] = False
    # The sums of inputs times weights, whose accumulators `inspect` checks for overflow.
    weighted_sums: ClassVar[tuple[SumOperands, ...]] = ()

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        """For an "index" or "position" input: the size of each axis that it indexes."""
        return ()

    @classmethod
    def valid_values(cls, op: OperatorView, position: int) -> Any:
        """For an input whose valid values depend on the others: its `Bounds`, or exact values."""
        return None

    @classmethod
    def multiply_adds(cls, op: OperatorView) -> int:
        """The number of products with weights, including those with padding."""
        return 0

    @classmethod
    def shared_state(cls, operator: Operator) -> Hashable:
        """For an operator that shares state with others without a handle: that state's name."""
        return None

    @staticmethod
    def rescale_factors(scales: OperatorScales) -> dict[str, Any]:
        """The real factors that firmware turns into multipliers and shifts, by name."""
        return {}

    @classmethod
    def input_role(cls, position: int) -> InputRole | Bounds | None:
        roles = [role for role in cls.input_roles if role is not ...]
        if position < len(roles):
            return roles[position]
        return roles[-1] if ... in cls.input_roles else None

    @classmethod
    def data_inputs(cls, operator: Operator) -> list[int]:
        """The positions of the inputs whose values are copied to the output."""
        return [at for at in range(len(operator.inputs)) if cls.input_role(at) == "data"]

    def footprint(self, position: int, axis: int) -> Footprint | None:
        """After `configure`: what the outputs read along one axis of the input at `position`.

        None means that they may read all of it, so a model that does this to an image is not tiled.
        """
        return None
