"""The backend's entry point. It imports the code generators only when it needs to compile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lucilite.compiler.cache.program_image import ProgramImage
from lucilite.compiler.cpu.host import host
from lucilite.compiler.cpu.runtime.program import CpuProgram
from lucilite.compiler.cpu.target import Target
from lucilite.models.limits import Limits

if TYPE_CHECKING:
    from lucilite.compiler.backend import Program
    from lucilite.compiler.cpu.runtime.assembly import Assembly
    from lucilite.compiler.cpu.selection import RoutineSelector
    from lucilite.kernels.primitives import Guard, Primitive

_MAX_THREADS = 256


class CpuBackend:
    name = "cpu"
    device = "CPU"
    fallback = None
    works_in_arena = True

    def __init__(
        self, target: Target, threads: int, limits: Limits, cache_folder: Path | None
    ) -> None:
        self._threads = min(threads, _MAX_THREADS)
        self._target = target
        self._limits = limits
        self._cache_folder = cache_folder

    @property
    def fingerprint(self) -> str:
        """What its programs depend on, apart from their primitives and our source."""
        return f"{host().compiler} {self._target} {self._threads}"

    def check(self, primitive: Primitive) -> None:
        self._selector.check(primitive)

    def compile(self, primitives: Sequence[Primitive], *_: object) -> Program:
        image, routines, guards = self.assemble(primitives)
        return CpuProgram(image, routines, lambda: guards, self._target, self._cache_folder)

    def assemble(self, primitives: Sequence[Primitive]) -> Assembly:
        from lucilite.compiler.cpu.runtime.assembly import assemble

        instructions = self._selector.instructions(primitives)
        return assemble(instructions, self._target, self._threads, self._limits)

    def load(self, image: ProgramImage, guards: Callable[[], Sequence[Guard]]) -> CpuProgram:
        """Raises CacheMissError unless the machine code is in the cache."""
        return CpuProgram(image, (), guards, self._target, self._cache_folder)

    @cached_property
    def _selector(self) -> RoutineSelector:
        from lucilite.compiler.cpu.selection import RoutineSelector

        return RoutineSelector(self._target)
