"""Make a plan: configure the operators, lower them to primitives, and compile those."""

import warnings
from collections import ChainMap, Counter
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import replace
from itertools import groupby

import numpy as np

from lucilite.compiler.backend import Backend, Program
from lucilite.compiler.basic_blocks import operands_by_step
from lucilite.compiler.dynamic_sizes import varying
from lucilite.compiler.pipeline import Pipeline, choose_backend
from lucilite.interpreter.core.budget import MemoryBudget
from lucilite.interpreter.core.executor import configure
from lucilite.interpreter.core.node import Node
from lucilite.interpreter.core.schedule import Schedule
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.plan import (
    DATA_DEPENDENT_SHAPES,
    FOLDED,
    REFERENCE,
    Placed,
    Plan,
    PlanStep,
    held_memory,
)
from lucilite.interpreter.shapes import what_varies
from lucilite.kernels.errors import DeviceWarning, KernelError, NotLowerableError
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Guard, Primitive, flattened
from lucilite.kernels.record import record
from lucilite.models.graph import Shape

# Without a limit, nested subgraphs that are each called twice would grow exponentially.
_MAX_INLINED_PRIMITIVES = 4096
# While a node is lowered, this collects the operators of the subgraphs that it inlines.
_inlined: ContextVar[set[Placed]] = ContextVar("inlined")


@record
class _LoweredStep:
    """Consecutive nodes that run on one backend, or a node that was folded."""

    backend: str
    nodes: Sequence[Node]
    primitives: Sequence[Primitive] = ()
    compiler: Backend | None = None  # What turns the primitives into the program.
    program: Program | None = None
    inlined: Collection[Placed] = ()


class Planner:
    def __init__(
        self, schedule: Schedule, backend: Backend | None, settings: Settings, budget: MemoryBudget
    ) -> None:
        self._schedule = schedule
        self._backend = backend
        self._settings = settings
        self._budget = budget
        self._used_backends: set[str] = set()
        self._last_refusal: dict[tuple[Shape, ...], str] = {}

    def plan(self, start: int, given: Mapping[int, Operand], earlier: dict[int, Operand]) -> Plan:
        """Plan from a position in the order.

        `given` are the subgraph's inputs or, past the start, the results of the operator before.
        `earlier` are the operands of the plans that ran before this one.
        """
        return copy_context().run(self._plan, start, given, earlier)  # It sets `varying`.

    def _plan(self, start: int, given: Mapping[int, Operand], earlier: dict[int, Operand]) -> Plan:
        own = dict(given)
        known = ChainMap(own, earlier)  # Not a copy, as a subgraph may have thousands of plans.
        with np.errstate(all="ignore"):
            # A user may rely on the inputs after a call. An operator sets them all again.
            overwritable = () if start or self._schedule.is_entry else set(given.values())
            nodes, dynamic_node = configure(
                self._schedule, start, known, self._budget, overwritable
            )
            indices = (i for node in nodes for i in node.operator.inputs if i is not None)
            read = {i: known[i] for i in indices if i in given or i in earlier}
            varying.set(what_varies(self._schedule.subgraph, {**given, **read}, own))
            steps = list(map(self._lower, nodes))
        end, operators = start + len(nodes), self._placements(steps, dynamic_node)
        steps = self._merge(steps)
        self._warn_if_gpu_is_idle(steps, dynamic_node)

        # The first plan owns the inputs, which last from call to call. Later ones get copies.
        if start == 0:
            inputs, operands = list(given), own
            outputs = [i for i in own if i in given or self.is_needed(i, end)]
        else:
            inputs, operands = [i for i, x in read.items() if x.value is None], read | own
            outputs = [i for i in own if i not in given and self.is_needed(i, end)]
        first, last = [operands[i] for i in inputs], [operands[i] for i in outputs]

        is_whole = start == 0 and not dynamic_node
        results = self._updatable_outputs(steps, known) if is_whole else set()
        pipeline = Pipeline(set(first), set(last), results, not self._settings.observers)
        steps = self._compile(steps, set(last), pipeline)
        timeline = [first, *(each for step in steps for each in self._timeline(step)), last]
        layout, index = pipeline.layout(timeline), self._schedule.index
        numbers = {operands[i]: i for i in outputs}
        updates = {numbers[new]: numbers[old] for new, old in pipeline.updates.items()}

        # Kernels, primitives and folded weights have done their work, and are freed now.
        if start == 0:
            operands = {i: _without_value(x) for i, x in own.items()} | {i: own[i] for i in outputs}
        kept = self._steps_to_keep(steps)
        held = held_memory(kept, operands.values(), len(operators))
        ends = inputs, outputs
        plan = Plan(
            index, kept, operands, *ends, layout, end, dynamic_node, operators, held, updates
        )
        size = plan.arena_bytes + (0 if dynamic_node else self._extra_output_bytes(known))
        self._budget.hold(("arena", index, start), size, "with its tensors")
        return plan

    def configured(self, inputs: Mapping[int, Operand]) -> dict[int, Operand]:
        """The operands of the first segment, with the values of those that are folded."""
        operands = dict(inputs)
        with np.errstate(all="ignore"):
            configure(self._schedule, 0, operands, self._budget)
        return operands

    def guards(self, inputs: Mapping[int, Operand]) -> list[Guard]:
        """The guards of a plan that is one program, in order."""
        with np.errstate(all="ignore"):
            nodes, _ = configure(self._schedule, 0, dict(inputs), self._budget)
            primitives = [each for node in nodes if not node.is_foldable for each in node.lower()]
        return [each for each in flattened(primitives) if isinstance(each, Guard)]

    def output_shapes(self, inputs: Mapping[int, Operand]) -> list[Shape] | None:
        """The subgraph's output shapes, or None if they depend on data."""
        operands, schedule = self.configured(inputs), self._schedule
        if any(i in schedule.written and i not in operands for i in schedule.subgraph.outputs):
            return None
        return [operand.shape for operand in self._outputs(operands)]

    def inline(
        self, inputs: Sequence[Operand], overwritable: Collection[Operand]
    ) -> tuple[list[Primitive], list[Operand]]:
        """The whole subgraph as primitives within its caller's plan, and its outputs."""
        schedule, shapes = self._schedule, tuple(operand.shape for operand in inputs)
        stored = list(map(schedule.stored, schedule.subgraph.inputs))
        if self._settings.shows_operators:
            raise NotLowerableError("the operators of its subgraph are observed")
        if schedule.variables:
            raise NotLowerableError(f"subgraph {schedule.index} has variable tensors")
        if any(x.quantization != y.quantization for x, y in zip(inputs, stored, strict=True)):
            raise NotLowerableError(f"subgraph {schedule.index} quantizes its inputs differently")
        if any(operand.blocks for operand in (*inputs, *stored)):
            raise NotLowerableError("a blockwise tensor is passed to its subgraph")
        if shapes in self._last_refusal:
            raise NotLowerableError(self._last_refusal[shapes])
        operands = dict(zip(schedule.subgraph.inputs, inputs, strict=True))
        try:
            return self._lower_subgraph(operands, overwritable), self._outputs(operands)
        except NotLowerableError as error:
            # Remembered, as each operator that calls this subgraph would otherwise try it again.
            self._last_refusal = {shapes: str(error)}
            raise

    def is_needed(self, tensor: int, position: int) -> bool:
        """Whether a tensor's value matters at or after a position in the order."""
        last_read = self._schedule.last_read.get(tensor, -1)
        return last_read >= position or self._settings.keep_all_tensors

    def _outputs(self, operands: Mapping[int, Operand]) -> list[Operand]:
        return [
            operands.get(i) or self._schedule.stored(i) for i in self._schedule.subgraph.outputs
        ]

    def _updatable_outputs(
        self, steps: list[_LoweredStep], operands: Mapping[int, Operand]
    ) -> set[Operand]:
        """Only an entry point that is one program can work in memory outside its arena."""
        schedule = self._schedule
        is_one_program = sum(step.backend != FOLDED for step in steps) == 1 and schedule.is_entry
        if not is_one_program or self._settings.shows_operators:
            return set()
        own = (x for x in schedule.context.model.signatures if x.subgraph == schedule.index)
        returned = (i for x in own for i in x.outputs.values() if i in operands)  # Inputs too.
        return {*self._outputs(operands), *(operands[i] for i in returned)}

    def _extra_output_bytes(self, operands: Mapping[int, Operand]) -> int:
        """A call copies every output, even a constant or one that is listed twice."""
        outputs = self._outputs(operands)
        return sum(x.nbytes for x in outputs) - sum(
            x.nbytes for x in set(outputs) if x.value is None
        )

    def _lower_subgraph(
        self, operands: dict[int, Operand], overwritable: Collection[Operand]
    ) -> list[Primitive]:
        where = f"subgraph {self._schedule.index}"
        try:
            nodes, dynamic_node = configure(self._schedule, 0, operands, self._budget, overwritable)
            steps = list(map(self._lower, nodes))
        except (KernelError, OperatorError):  # That is an error only if the subgraph ever runs.
            raise NotLowerableError(f"{where} fails on inputs of these shapes") from None
        reasons = [f"{node}: {node.fallback_reason}" for node in nodes if node.fallback_reason]
        reasons += [f"{dynamic_node}: {DATA_DEPENDENT_SHAPES}"] if dynamic_node else []
        if reasons:
            raise NotLowerableError("; ".join(reasons))
        primitives = [primitive for step in steps for primitive in step.primitives]
        if sum(1 for _ in flattened(primitives)) > _MAX_INLINED_PRIMITIVES:
            raise NotLowerableError(f"{where} is too long to inline")
        _inlined.get(set()).update(self._placements(steps, None))
        return primitives

    def _lower(self, node: Node) -> _LoweredStep:
        """A step for one node: as primitives if a backend takes them, and otherwise on NumPy."""
        if node.is_foldable:
            return _LoweredStep(FOLDED, [node])
        try:
            if self._backend is None:
                raise NotLowerableError("the backend is reference")
            inlined: set[Placed] = set()
            caller = _inlined.set(inlined)
            try:
                primitives = node.lower()
            finally:
                _inlined.reset(caller)
            backend = choose_backend(self._backend, primitives)
            step = _LoweredStep(backend.name, [node], primitives, backend, inlined=inlined)
        except NotLowerableError as error:
            step, node.fallback_reason = _LoweredStep(REFERENCE, [node]), str(error)
        self._budget.count_arrays_in(step.primitives or node.prepared_weights(), node)
        return step

    def _placements(self, steps: list[_LoweredStep], dynamic_node: Node | None) -> list[Placed]:
        nodes = [(node, x.backend, node.fallback_reason) for x in steps for node in x.nodes]
        if dynamic_node:
            nodes.append((dynamic_node, REFERENCE, DATA_DEPENDENT_SHAPES))
        own = {node.place.operator: (backend, reason) for node, backend, reason in nodes}
        schedule = self._schedule
        own |= {index: own[join] for index, join in schedule.joined_slices.items() if join in own}
        operators = schedule.subgraph.operators
        inlined = {  # They are part of their caller's program.
            (subgraph, index, name, FOLDED if backend == FOLDED else step.backend, None)
            for step in steps
            for subgraph, index, name, backend, _ in step.inlined
        }
        return [*((schedule.index, i, operators[i].name, *own[i]) for i in own), *sorted(inlined)]

    def _merge(self, steps: list[_LoweredStep]) -> list[_LoweredStep]:
        """Join consecutive steps of one backend, unless an observer must see each operator."""
        if self._settings.observers:
            return steps
        merged = [step for step in steps if step.backend == FOLDED]
        running = (step for step in steps if step.backend != FOLDED)
        for _, group in groupby(running, lambda step: step.backend):
            run = list(group)
            nodes = [node for step in run for node in step.nodes]
            primitives = [primitive for step in run for primitive in step.primitives]
            merged.append(replace(run[0], nodes=nodes, primitives=primitives))
        return merged

    def _compile(
        self, steps: list[_LoweredStep], outputs: Collection[Operand], pipeline: Pipeline
    ) -> list[_LoweredStep]:
        reads = [{operand for node in step.nodes for operand in node.inputs} for step in steps]
        readers = Counter(operand for read in reads for operand in read)
        compiled = []
        for step, read in zip(steps, reads, strict=True):
            if step.compiler:
                kept = {x for node in step.nodes for x in node.outputs}
                if not self._settings.observers:  # Keep only what the caller or another step reads.
                    kept = {x for x in kept if x in outputs or readers[x] > (x in read)}
                primitives, program = pipeline.compile(step.primitives, kept, step.compiler)
                self._budget.count(program.copies, step.nodes[0], "with its packed constants")
                step = replace(step, primitives=primitives, program=program)
            compiled.append(step)
        return compiled

    def _timeline(self, step: _LoweredStep) -> list[list[Operand]]:
        """For each part of a step in turn, the operands that must be in memory together."""
        timeline = operands_by_step(step.primitives)
        if self._settings.observers:
            return [[*step.nodes[0].operands, *(x for operands in timeline for x in operands)]]
        return [node.operands for node in step.nodes] if step.backend == REFERENCE else timeline

    def _steps_to_keep(self, steps: list[_LoweredStep]) -> list[PlanStep]:
        if self._settings.observers:
            return [PlanStep(step.backend, step.nodes, step.program) for step in steps]
        running = (step for step in steps if step.backend != FOLDED)
        return [PlanStep(x.backend, () if x.program else x.nodes, x.program) for x in running]

    def _warn_if_gpu_is_idle(self, steps: list[_LoweredStep], dynamic_node: Node | None) -> None:
        used, schedule = self._used_backends, self._schedule
        used |= {step.backend for step in steps if step.backend != FOLDED}
        if dynamic_node:  # Later plans may still use the GPU.
            used.add(REFERENCE)
        elif self._settings.backend == "gpu" and used and "gpu" not in used and schedule.is_entry:
            where = f"subgraph {schedule.index}"
            message = f"the gpu backend takes no operator of {where}, so all run on the CPU"
            warnings.warn(message, DeviceWarning, stacklevel=1)


def _without_value(operand: Operand) -> Operand:
    return operand if operand.value is None else operand.with_shape(operand.shape, None)
