"""The cpu backend, stopped before it makes machine code. Its programs cannot run here."""

from collections.abc import Callable, Mapping, Sequence

from lucilite.compiler.backend import CompilerError, Source
from lucilite.compiler.cpu.runtime.assembly import Assembly, assemble
from lucilite.compiler.cpu.selection import RoutineSelector
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.memory import Allocations
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Primitive
from lucilite.models.element_type import Array
from lucilite.models.limits import Limits


class AssembledProgram:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.scratch_bytes = assembly.image.scratch_stride
        self.copies: Allocations = {x.digest: x.memory.size for x in assembly.image.constants}

    def bind(self, arrays: Mapping[Operand, Array], scratch: Array) -> Callable[[], object]:
        raise CompilerError("a program that is being exported cannot run in this process")

    def sources(self) -> list[Source]:
        return [Source(f"{x.kind}.ll", x.render()) for x in self.assembly.routines[1:]]


class ExportBackend:
    name = "cpu"
    device = "CPU"
    fallback = None
    works_in_arena = True

    def __init__(self, target: Target, limits: Limits) -> None:
        self._target, self._limits, self._selector = target, limits, RoutineSelector(target)

    def check(self, primitive: Primitive) -> None:
        self._selector.check(primitive)

    def compile(self, primitives: Sequence[Primitive], *_: object) -> AssembledProgram:
        instructions = self._selector.instructions(primitives)
        return AssembledProgram(assemble(instructions, self._target, 1, self._limits))
