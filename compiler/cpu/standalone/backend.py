"""The cpu backend, stopped before it makes machine code. Its programs cannot run here."""

from collections.abc import Callable, Mapping, Sequence

from lucilite.compiler.backend import CompilerError, Source
from lucilite.compiler.cpu.backend import CpuBackend
from lucilite.compiler.cpu.runtime.assembly import Assembly
from lucilite.kernels.memory import Allocations
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Primitive
from lucilite.models.element_type import Array


class AssembledProgram:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly = assembly
        self.scratch_bytes = assembly.image.scratch_stride
        self.copies: Allocations = {x.digest: x.memory.size for x in assembly.image.constants}

    def bind(self, arrays: Mapping[Operand, Array], scratch: Array) -> Callable[[], object]:
        raise CompilerError("a program that is being exported cannot run in this process")

    def sources(self) -> list[Source]:
        return [Source(f"{x.kind}.ll", x.render()) for x in self.assembly.routines[1:]]


class ExportBackend(CpuBackend):
    def compile(self, primitives: Sequence[Primitive], *_: object) -> AssembledProgram:
        return AssembledProgram(self.assemble(primitives))
