"""Plan a model for a target, and work out the state that it starts from."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from lucilite.compiler.cache.program_image import JUMP, ProgramImage, RecordField
from lucilite.compiler.cpu.runtime.assembly import Assembly
from lucilite.compiler.cpu.standalone.backend import AssembledProgram, ExportBackend
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.compiler.cpu.target import Target
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.plan import REFERENCE
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Guard
from lucilite.models.element_type import Array
from lucilite.models.errors import LimitError, LuciliteError
from lucilite.models.graph import Shape
from lucilite.tools.exporting.refusals import ExportError, refusal
from lucilite.tools.ports import EntryPoint


def standalone_program(
    entry: EntryPoint, shapes: Sequence[Shape], target: Target
) -> StandaloneProgram:
    runtime, backend = Runtime(entry.model, entry.settings), ExportBackend(target, entry.limits)
    runtime.use_backend(backend)
    try:
        runner = runtime.runner(entry.subgraph)
        plan = runner.first_plan(tuple(shapes))
    except LimitError:
        raise
    except LuciliteError as error:  # It names only the first operator that fails.
        raise refusal(entry, shapes, None) or error from None
    on_numpy = any(each.backend == REFERENCE for each in plan.placements())
    has_objects = not all(x.tensor.type.is_fixed_width for x in (*entry.inputs, *entry.outputs))
    if (on_numpy or has_objects) and (refused := refusal(entry, shapes, plan)):
        raise refused

    program = plan.steps[0].program if plan.steps else backend.compile([])
    assembly = cast(AssembledProgram, program).assembly
    runtime.use_backend(None)
    _initialize_state(runtime, assembly)
    inputs, outputs = (
        [plan.operands.get(port.index) or runner.schedule.stored(port.index) for port in ports]
        for ports in (entry.inputs, entry.outputs)
    )
    used = (*assembly.image.tensors, *inputs, *outputs)
    initial = {x: runtime.variable(x) for x in used if x.is_variable}
    initial |= {x: x.value for x in outputs if x.value is not None}
    updates = {plan.operands[new]: plan.operands[old] for new, old in plan.updates.items()}
    return StandaloneProgram(target, assembly, plan.layout, inputs, outputs, updates, initial)


def _initialize_state(runtime: Runtime, assembly: Assembly) -> None:
    """The interpreter sets state up in Python, when a guard first finds it missing. Do that now."""
    image = assembly.image
    first_uses = _first_uses_of_state(image)
    for guard, (position, *_) in zip(assembly.guards, image.guards, strict=True):
        if not guard.condition.is_variable or runtime.variable(guard.condition):
            continue
        # Setting state up early changes nothing, unless the program may have used it by then.
        used = [runtime.variable(x) for x, first in first_uses.items() if first < position]
        failure, is_optional = _failure(guard, read_only=used), _may_be_skipped(image, position)
        if failure and (lasting := _failure(guard)):
            if guard.condition in first_uses or is_optional:
                continue  # It remains a check, as the program itself may set that state.
            fault = lasting.reason
        elif failure or is_optional:
            fault = "it sets state up partway through a call"
        elif not runtime.variable(guard.condition):
            fault = "its state has another type or shape"
        else:
            continue
        raise ExportError.of([f"{guard.operator}: {fault}"])


def _failure(guard: Guard, read_only: Sequence[Array] = ()) -> OperatorError | None:
    for array in read_only:
        array.flags.writeable = False
    try:
        guard.otherwise()
    except OperatorError as error:
        return error
    finally:
        for array in read_only:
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
