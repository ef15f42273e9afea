"""The primitives for control flow and state, and the union of all primitives that a loop holds.

Other primitives write each element of their target once, before anything reads it, so they can be
reordered and fused. A loop, a check or an assignment is a barrier: nothing may move across it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives.copies import Copy
from lucilite.kernels.primitives.elementwise import Elementwise, Reduction
from lucilite.kernels.primitives.fourier import Fourier
from lucilite.kernels.primitives.geometry import check
from lucilite.kernels.primitives.indexed import Gather, Ranking, Scatter, Suppression
from lucilite.kernels.primitives.products import Attention, BlockProduct, MatrixProduct
from lucilite.kernels.primitives.sliding import Contraction, Depthwise, Interpolation, Pool
from lucilite.kernels.record import unique_record
from lucilite.kernels.type_groups import BOOL


@unique_record
class Assign:
    """Overwrites a state tensor, or a value that a loop carries from one iteration to the next."""

    source: Operand
    target: Operand

    def __post_init__(self) -> None:
        check(self.copy.is_identity and self.source is not self.target, self)

    @property
    def copy(self) -> Copy:
        return Copy.whole(self.source, self.target)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.source,)


@unique_record
class Guard:
    """A run-time check. If the condition is false, `otherwise` is called from Python.

    It receives the values of `check_operands`, and either raises or initializes missing state.
    """

    condition: Operand
    otherwise: Callable[..., object]
    check_operands: tuple[Operand, ...] = ()
    operator: str = ""  # The operator that makes this check, as messages name it.

    def __post_init__(self) -> None:
        check(self.condition.type is BOOL and self.condition.size == 1, self)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.condition, *self.check_operands)


@unique_record
class Loop:
    """A while loop: runs `test`, which computes `condition`, and then `body` if that is true."""

    test: Sequence["Primitive"]
    condition: Operand
    body: Sequence["Primitive"]

    def __post_init__(self) -> None:
        check(self.condition.type is BOOL and self.condition.size == 1, self)

    @property
    def reads(self) -> tuple[Operand, ...]:
        return (self.condition,)


# The primitives that fusion can merge: copies, and those whose results go through a formula.
Fusible = (
    Copy
    | Elementwise
    | Reduction
    | MatrixProduct
    | Attention
    | BlockProduct
    | Contraction
    | Depthwise
    | Pool
    | Interpolation
)
Primitive = Fusible | Gather | Scatter | Ranking | Suppression | Fourier | Assign | Guard | Loop


def flattened(primitives: Iterable[Primitive]) -> Iterator[Primitive]:
    """Yield each primitive and, after a loop, the primitives inside it."""
    for each in primitives:
        yield each
        if isinstance(each, Loop):
            yield from flattened([*each.test, *each.body])
