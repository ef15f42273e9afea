"""A whole model as one program, with a place for everything that it reads and writes."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from lucilite.compiler.arena import ArenaLayout
from lucilite.compiler.cpu.routine import ARGUMENT_BYTES, round_up
from lucilite.compiler.cpu.runtime.assembly import Assembly
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.memory import ALIGNMENT, READ_SLACK
from lucilite.kernels.operand import Operand
from lucilite.kernels.record import unique_record
from lucilite.models.element_type import Array
from lucilite.models.errors import LimitError

# Code reaches its constants by 32-bit signed offsets, and a 32-bit target its arena too.
_MAX_BYTES = 2**31 - 2**26


@unique_record
class StandaloneProgram:
    """Its arena holds the plan's tensors, the state, the routines' arguments and scratch memory."""

    target: Target
    assembly: Assembly
    layout: ArenaLayout
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    updates: Mapping[Operand, Operand]  # Outputs that must start out equal to an input.
    initial: Mapping[Operand, Array]  # What `reset` writes: the state, and constant outputs.

    @cached_property
    def offsets(self) -> dict[Operand, int]:
        offsets = dict(self.layout.offsets)
        for output, source in self.updates.items():  # It moves onto its input, with its parts.
            start = self.layout.offsets[output]
            for operand, at in self.layout.offsets.items():
                if start <= at < start + output.nbytes:
                    offsets[operand] = self.layout.offsets[source] + at - start
        end = self.layout.size
        for operand in self.initial:
            offsets[operand] = end
            end += round_up(operand.nbytes, ALIGNMENT)
        return offsets

    @property
    def arguments_offset(self) -> int:
        return self.layout.size + sum(round_up(x.nbytes, ALIGNMENT) for x in self.initial)

    @property
    def scratch_offset(self) -> int:
        size = len(self.assembly.image.references) * ARGUMENT_BYTES
        return self.arguments_offset + round_up(size, ALIGNMENT)

    @property
    def arena_bytes(self) -> int:
        return self.scratch_offset + self.assembly.image.scratch_stride + READ_SLACK

    def require_addressable(self, constant_bytes: int) -> None:
        is_narrow = self.target.address_bits == 32
        size = constant_bytes + is_narrow * self.arena_bytes
        if size > _MAX_BYTES:
            what = "constants and arena" if is_narrow else "constants"
            raise LimitError(
                f"the exported {what} would take {size:,} bytes; this target allows {_MAX_BYTES:,}"
            )
