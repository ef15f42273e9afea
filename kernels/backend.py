"""What a backend offers to the planner."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Primitive
from lucilite.models.element_type import Array

# Vector code may read, but never write, this far past the end of any array that it is given.
READ_SLACK = 64


class Program(Protocol):
    """Compiled primitives, with their constants. It is immutable and holds no arena's address."""

    scratch_bytes: int

    def bind(self, arrays: Mapping[Operand, Array], scratch: Array) -> Callable[[], object]:
        """A call that runs the primitives on these arrays, and keeps them alive."""


class Backend(Protocol):
    name: str

    def accepts(self, primitive: Primitive) -> bool: ...

    def compile(self, primitives: Sequence[Primitive]) -> Program: ...
