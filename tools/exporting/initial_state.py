"""Work out the state that an exported model starts from."""

from collections.abc import Sequence

import numpy as np

from lucilite.compiler.cache.program_image import JUMP, ProgramImage, RecordField
from lucilite.compiler.cpu.runtime.assembly import Assembly
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.errors import OperatorError
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Guard
from lucilite.models.element_type import Array
from lucilite.tools.exporting.refusals import ExportError


def set_up_state(runtime: Runtime, assembly: Assembly) -> None:
    """The interpreter sets state up in Python, when a guard first finds it missing. Do that now."""
    image = assembly.image
    first_uses = _first_uses_of_state(image)
    for guard, (position, *_) in zip(assembly.guards, image.guards, strict=True):
        if not guard.condition.is_variable or runtime.variable(guard.condition):
            continue
        # Setting state up early changes nothing, unless the program may have used it by then.
        used = [runtime.variable(x) for x, first in first_uses.items() if first < position]
        may_be_skipped = _may_be_skipped(image, position)
        fails_if_early = _failure(guard, protected=used)
        if fails_if_early and (fails_always := _failure(guard, protected=[])):
            if guard.condition in first_uses or may_be_skipped:
                continue  # The guard stays, as the program itself may set that state.
            fault = fails_always.reason
        elif fails_if_early or may_be_skipped:
            fault = "it sets state up partway through a call"
        elif not runtime.variable(guard.condition):
            fault = "its state has another type or shape"
        else:
            continue
        raise ExportError.of([f"{guard.operator}: {fault}"])


def _failure(guard: Guard, protected: Sequence[Array]) -> OperatorError | None:
    """Run the guard's handler, which fails if it writes to one of the `protected` arrays."""
    for array in protected:
        array.flags.writeable = False
    try:
        guard.otherwise()
    except OperatorError as error:
        return error
    finally:
        for array in protected:
            array.flags.writeable = True
    return None


def _first_uses_of_state(image: ProgramImage) -> dict[Operand, int]:
    """For each state tensor, the position of the first call that takes it."""
    starts = image.instructions[:, RecordField.ARGUMENTS]
    first_uses: dict[Operand, int] = {}
    for at in np.flatnonzero(image.references < len(image.tensors)):
        tensor, position = (
            image.tensors[image.references[at]],
            np.searchsorted(starts, at, "right") - 1,
        )
        if tensor.is_variable and image.instructions[position, RecordField.CODE] != JUMP:
            first_uses.setdefault(tensor, int(position))
    return first_uses


def _may_be_skipped(image: ProgramImage, position: int) -> bool:
    earlier = image.instructions[:position]
    jumps = earlier[earlier[:, RecordField.CODE] == JUMP]
    return bool((jumps[:, RecordField.DESTINATION] > position).any())
