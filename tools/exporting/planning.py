"""Plan a model for a target, as one program."""

from collections.abc import Sequence
from typing import cast

from lucilite.compiler.cpu.standalone.backend import AssembledProgram, ExportBackend
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.compiler.cpu.target import Target
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.plan import REFERENCE
from lucilite.models.errors import LimitError, LuciliteError
from lucilite.models.graph import Shape
from lucilite.tools.exporting.initial_state import set_up_state
from lucilite.tools.exporting.refusals import refusal
from lucilite.tools.ports import EntryPoint


def standalone_program(
    entry: EntryPoint, shapes: Sequence[Shape], target: Target
) -> StandaloneProgram:
    runtime = Runtime(entry.model, entry.settings)
    backend = ExportBackend(target, threads=1, limits=entry.limits, cache_folder=None)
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
    set_up_state(runtime, assembly)
    inputs, outputs = (
        [plan.operands.get(port.index) or runner.schedule.stored(port.index) for port in ports]
        for ports in (entry.inputs, entry.outputs)
    )
    used = (*assembly.image.tensors, *inputs, *outputs)
    initial = {x: runtime.variable(x) for x in used if x.is_variable}
    initial |= {x: x.value for x in outputs if x.value is not None}
    updates = {plan.operands[new]: plan.operands[old] for new, old in plan.updates.items()}
    return StandaloneProgram(target, assembly, plan.layout, inputs, outputs, updates, initial)
