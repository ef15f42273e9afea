"""The few kinds of work that backends implement, described as data.

Every operand is dense and row-major. Each primitive checks its own geometry when it is made,
because generated code does not.
"""

from lucilite.kernels.primitives.copies import Copy, CopyAxis, View
from lucilite.kernels.primitives.formulas import Combine, Elementwise, Reduction
from lucilite.kernels.primitives.geometry import dense_strides
from lucilite.kernels.primitives.windows import (
    Blend,
    Contraction,
    Depthwise,
    Interpolation,
    Pool,
    Windowed,
)

Primitive = Copy | Elementwise | Reduction | Contraction | Depthwise | Pool | Interpolation

__all__ = [
    "Blend",
    "Combine",
    "Contraction",
    "Copy",
    "CopyAxis",
    "Depthwise",
    "Elementwise",
    "Interpolation",
    "Pool",
    "Primitive",
    "Reduction",
    "View",
    "Windowed",
    "dense_strides",
]
