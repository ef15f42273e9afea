"""The base class of every kernel, whether builtin or a user's.

As in luci-interpreter, a kernel works in two phases. `configure` checks the inputs and computes the
output shapes, once for each set of input shapes. `execute` computes the values, on every call.
A kernel may also define `lower`, which describes the same computation for the backends to compile.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.facts import OperatorFacts
from lucilite.kernels.operand import Operand
from lucilite.kernels.resources import Resources
from lucilite.kernels.signature import check_arity, fill_options
from lucilite.kernels.type_groups import FLOAT16, FLOAT32, Types
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import ModelError, newer_than_known
from lucilite.models.format.options import check_options
from lucilite.models.graph import Model, Operator, Shape, Subgraph
from lucilite.models.limits import Limits

if TYPE_CHECKING:
    from lucilite.kernels.primitives import Primitive

Arithmetic = Literal["litert", "micro"]

_BYTES_PER_ELEMENT = 8  # Of a working array, at most.


class Context(Protocol):
    """What the interpreter offers to kernels."""

    model: Model
    arithmetic: Arithmetic
    limits: Limits
    item_types: dict[tuple[int, int], ElementType]  # Of each list, by subgraph and tensor.

    @property
    def resources(self) -> Resources:
        """The caller's state, which lasts between calls. Pickles store it, so use plain types."""

    def check(self, subgraph: int) -> Subgraph:
        """Return a subgraph, after running all the checks on it that need no shapes."""

    def output_shapes(self, subgraph: int, shapes: Sequence[Shape]) -> list[Shape] | None:
        """A subgraph's output shapes for these input shapes, or None if they depend on data."""

    def call(self, subgraph: int, inputs: Sequence[Array]) -> list[Array]:
        """Run another subgraph of the model."""

    def reserve(self, key: Hashable, size: int) -> None:
        """Count the bytes of a resource against the memory limit, once for each key."""

    def repeat(
        self, subgraph: int, inputs: Sequence[Array], condition: Callable[[Sequence[Array]], bool]
    ) -> list[Array]:
        """Run a subgraph on its own outputs, for as long as `condition` is true of them."""

    def variable(self, operand: Operand) -> Array:
        """The caller's memory for a variable tensor or a pinned resource."""

    def inline(
        self, subgraph: int, inputs: Sequence[Operand], overwritable: Collection[Operand] = ()
    ) -> tuple[list[Primitive], list[Operand]]:
        """Lower another subgraph for these inputs. Return its primitives and its outputs."""


class Kernel(OperatorFacts):
    """Defines what an operator computes. An instance serves one operator at one set of shapes.

    `configure`, `execute` and `lower` take the operator's inputs by position. An annotation
    `options: SomeDataclass` on the class declares the options that it reads.
    """

    # The types accepted for the input at position `typed_input`. With None, none is checked.
    types: ClassVar[Types | None] = None
    typed_input: ClassVar[int] = 0
    # True if float16 operands reach the kernel as float32, and its results are rounded for it.
    # `types` must list both.
    widens_float16: ClassVar[bool] = False
    # For a kernel that models a device: its limits, such as {"max_stride": 2}.
    supports: ClassVar[Mapping[str, Any]] = {}
    # The highest version of the operator in LiteRT 2.4.1. A newer one may mean something else.
    max_version: ClassVar[int] = 1
    # True if the file chooses the number or types of the outputs; `configure` must check them.
    outputs_are_free: ClassVar[bool] = False
    # False if the results depend on more than the inputs, which rules out constant folding.
    is_pure: ClassVar[bool] = True
    # True if `execute` ignores the inputs' values, so that its result is always a constant.
    reads_only_shapes: ClassVar[bool] = False
    # The positions of the inputs that may have blockwise quantization. None allows all operands.
    blockwise_inputs: ClassVar[tuple[int, ...] | None] = ()
    # True if its operands may be tensor lists.
    takes_lists: ClassVar[bool] = False
    # True if `self.output` may be the first input itself. The kernel must then change that input.
    updates_in_place: ClassVar[bool] = False
    # Known differences from LiteRT, one sentence each. They appear in docs/operators.md.
    differences: ClassVar[tuple[str, ...]] = ()
    # For a kernel without `lower`: the reason that `get_plan` and docs/operators.md give.
    why_not_compiled: ClassVar[str] = "the operator has no compiled form"

    options: Any

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Operand | None],
        outputs: Sequence[Operand],
        context: Context,
        intermediates: Sequence[Operand] = (),
        place: Sequence[int] = (),
    ) -> None:
        self.operator = operator
        self.inputs = inputs
        self.outputs = outputs
        self.intermediates = intermediates
        self.context = context
        self.place = tuple(place)  # Unique in the model: a key for this operator's own resources.
        # A user's kernel may support a newer version, unless it inherits from a builtin kernel.
        if any(map(is_builtin_kernel, type(self).__mro__)):
            self.require_known(operator)
            self._refuse_ignored_blocks()
            self._refuse_lists()
        self.options = fill_options(type(self), operator)
        check_arity(type(self), inputs)

    @classmethod
    def require_known(cls, operator: Operator) -> None:
        """Refuse an operator whose version or options are newer than this kernel."""
        is_ours = is_builtin_kernel(cls) or not operator.is_custom  # Else the user numbers it.
        if is_ours and (version := operator.version) > cls.max_version:
            raise ModelError(f"its version, {version}, is newer than lucilite's {cls.max_version}")
        if operator.unknown_field:
            raise newer_than_known(operator.unknown_field)
        if operator.options_table:
            check_options(operator.name, operator.options_table, operator.options)

    @classmethod
    def runs_in_float32(cls, types: Iterable[ElementType]) -> bool:
        """Whether operands of these types include float16 ones that are widened for the kernel."""
        taken = cls.types or ()
        return cls.widens_float16 and FLOAT16 in taken and FLOAT32 in taken and FLOAT16 in types

    @property
    def output(self) -> Operand:
        if not self.outputs:
            raise KernelError("it has no output")
        return self.outputs[0]

    def output_types(self) -> list[ElementType]:
        """The type that each output must have. By default there is one, of the input's type."""
        typed = self.inputs[self.typed_input] if self.inputs else None
        return [typed.type if typed else ElementType.FLOAT32]

    def check_types(self) -> None:
        """Check the input and output types against the declarations above. Needs no shapes."""
        if self.types is None:
            return
        if self.inputs and (typed := self.inputs[self.typed_input]):
            typed.require_type(self.types)
        if self.outputs_are_free:
            return
        expected = self.output_types()
        if len(self.outputs) != len(expected):
            raise KernelError(f"it has {len(self.outputs)} outputs; it gives {len(expected)}")
        for output, wanted in zip(self.outputs, expected, strict=True):
            if output.type is not wanted:
                raise KernelError(
                    f"output {output.name!r} is {output.type}; its type must be {wanted} "
                    "for these inputs"
                )

    def require_room(self, elements: int, what: str) -> None:
        """Check a working array against the memory limit. Inputs and outputs already are."""
        self.context.limits.require("memory", elements * _BYTES_PER_ELEMENT, f"{what} would take")

    def configure(self, *inputs: Any, **_: Any) -> Any:
        """Check the input operands, precompute constants, and return the output's shape.

        For several outputs, return a list of shapes. Return None if the shape depends on the data.
        """
        return None

    def execute(self, *inputs: Any, **_: Any) -> Any:
        """Return the output array, or a list of them. Only variable inputs may be modified."""
        raise NotImplementedError(f"{type(self).__name__} does not define execute")

    def lower(self, *inputs: Any, **_: Any) -> Sequence[Primitive]:
        """Return primitives that compute `self.outputs` from the inputs, as `execute` does."""
        raise NotLowerableError(self.why_not_compiled)

    def _refuse_ignored_blocks(self) -> None:
        """A kernel that does not expect a blockwise tensor would treat it as plain integers."""
        if self.blockwise_inputs is None or self.reads_only_shapes:
            return
        others = (x for at, x in enumerate(self.inputs) if at not in self.blockwise_inputs)
        for operand in (*others, *self.outputs, *self.intermediates):
            if operand and operand.blocks:
                raise KernelError(
                    f"{operand} has blockwise quantization, which only DEQUANTIZE's input, "
                    "EMBEDDING_LOOKUP's table and the weights of FULLY_CONNECTED and BATCH_MATMUL "
                    "may have"
                )

    def _refuse_lists(self) -> None:
        """A kernel that does not expect a list would treat it as the array that stores it."""
        for operand in () if self.takes_lists else (*self.inputs, *self.outputs):
            if operand and operand.is_list:
                raise KernelError(f"{operand.name!r} is a tensor list, which it does not take")


def is_builtin_kernel(kernel_class: type) -> bool:
    return kernel_class.__module__.startswith("lucilite.kernels.operators.")
