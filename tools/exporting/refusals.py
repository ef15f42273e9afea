"""Say why a model cannot be exported, with every operator that is at fault."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.plan import Plan
from lucilite.models.errors import LuciliteError, ModelError
from lucilite.models.graph import Shape
from lucilite.tools.inspection.survey import survey
from lucilite.tools.ports import EntryPoint
from lucilite.tools.seeding.seeded_inputs import seeded_inputs

_TRIAL_SECONDS = 20  # On seeded inputs, a loop may never end.


class ExportError(ModelError):
    """Some part of a model cannot run without Python."""

    @classmethod
    def of(cls, faults: Sequence[str]) -> Self:
        first = "the model cannot be exported, because these parts do not compile:"
        return cls("\n  ".join([first, *faults]))


def refusal(entry: EntryPoint, shapes: Sequence[Shape], plan: Plan | None) -> ExportError | None:
    """`plan` is None if planning failed. The result is None if no part is to blame."""
    if plan is None:
        found = survey(entry.model, entry.subgraph, list(shapes), entry.settings)
        reasons = {i: reason for i, reason in found.refusals.items() if i is not None}
        if reasons:  # Otherwise the planner's own error is the one to report.
            reasons |= {i: reason for i, reason in found.reasons.items() if reason}
    else:
        plans = [*(_plans_of_a_call(entry, shapes) if plan.dynamic_node else ()), plan]
        reasons = {x.operator: x.reason for each in plans for x in each.placements() if x.reason}
    operators = entry.graph.operators
    faults = [f"operator {i} {operators[i].name}: {reasons[i]}" for i in sorted(reasons)]
    for side, ports in ("input", entry.inputs), ("output", entry.outputs):
        varying = (port for port in ports if not port.tensor.type.is_fixed_width)
        faults += [f"{side} {port}: its elements have no fixed size" for port in varying]
    return ExportError.of(faults) if faults else None


def _plans_of_a_call(entry: EntryPoint, shapes: Sequence[Shape]) -> Sequence[Plan]:
    """Past a shape that depends on data, only running the model shows what else is at fault."""
    limits = replace(entry.limits, timeout=entry.limits.timeout or _TRIAL_SECONDS)
    runtime = Runtime(entry.model, replace(entry.settings, limits=limits))
    with suppress(LuciliteError):
        runtime.call(entry.subgraph, seeded_inputs(entry.model, shapes, 0, entry.subgraph, limits))
    return runtime.runner(entry.subgraph).last_plans
