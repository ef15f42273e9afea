"""Run a subgraph. That takes one plan, and another after each operator of data-dependent shape."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from lucilite.compiler.backend import Backend, CompilerError
from lucilite.interpreter.core.budget import MemoryBudget
from lucilite.interpreter.core.frame import Frame, event_for
from lucilite.interpreter.core.locks import ForkSafeLock
from lucilite.interpreter.core.node import Node
from lucilite.interpreter.core.plan_cache import CachedPlan, PlanCache
from lucilite.interpreter.core.schedule import Schedule
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.core.state import Arena, State
from lucilite.interpreter.core.stored_plans import StoredPlans
from lucilite.interpreter.errors import OperatorError
from lucilite.interpreter.plan import REFERENCE, Plan
from lucilite.interpreter.shapes import with_input_shapes
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

if TYPE_CHECKING:
    from lucilite.interpreter.core.planner import Planner
    from lucilite.kernels.primitives import Guard

Shapes = tuple[Shape, ...]

_REMEMBERED_SHAPES = 32


@dataclass
class CallResult:
    """What a call left behind: the values that were asked for, and the plans that it took."""

    values: dict[int, Array]
    plans: list[Plan]
    _operands: dict[int, Operand] = field(default_factory=dict)
    _merged_plans: int = 0

    def operands(self) -> dict[int, Operand]:
        """The operands of all its plans. They are merged on demand, as most calls need none."""
        for plan in self.plans[self._merged_plans :]:
            self._operands.update(plan.operands)
        self._merged_plans = len(self.plans)
        return self._operands


class RunnerOwner(Protocol):
    """What a runner uses of its `Runtime`, which imports this module."""

    settings: Settings
    backend: Backend | None
    budget: MemoryBudget
    planning_lock: ForkSafeLock

    @property
    def state(self) -> State: ...
    def runner(self, subgraph: int) -> SubgraphRunner: ...
    def check(self, subgraph: int) -> object: ...
    def stored_plans(self, schedule: Schedule) -> StoredPlans | None: ...
    def release_source(self) -> None: ...
    def fall_back(self, error: CompilerError) -> None: ...


class SubgraphRunner:
    def __init__(self, schedule: Schedule, runtime: RunnerOwner) -> None:
        self.schedule = schedule
        self._runtime = runtime
        self._observers = runtime.settings.observers
        self._output_shapes: dict[Shapes, list[Shape] | None] = {}
        self.start_planning()
        self.reset_variables()

    def start_planning(self) -> None:
        """Plan for the runtime's backend, and forget any plans that were made for another."""
        runtime = self._runtime
        vars(self).pop("planner", None)
        new_cache = partial(PlanCache, runtime.settings.limits.memory)
        self._plans: dict[int, PlanCache] = defaultdict(new_cache)  # By position.
        self.last_plans: Sequence[Plan] = ()  # Those of the latest `call`.
        self._stored = runtime.stored_plans(self.schedule)

    @cached_property
    def planner(self) -> Planner:
        """A start from the cache needs neither the planner nor the slow imports behind it."""
        from lucilite.interpreter.core.planner import Planner

        runtime = self._runtime
        return Planner(self.schedule, runtime.backend, runtime.settings, runtime.budget)

    def reset_variables(self) -> None:
        for index in self.schedule.variables:
            self._runtime.state.reset(self.schedule.stored(index))

    def first_frame(self, input_shapes: Shapes, arena: Arena | None) -> tuple[Frame, Arena]:
        """A frame for the first plan, in the caller's arena or in one that replaces it."""
        return self._bound(self._cached_plan(None, input_shapes), arena)

    def first_plan(self, input_shapes: Shapes) -> Plan:
        return self._cached_plan(None, input_shapes).plan

    def configured(self, input_shapes: Shapes) -> dict[int, Operand]:
        with self._runtime.planning_lock.current:
            return self.planner.configured(self._given_operands(None, input_shapes))

    def guards(self, input_shapes: Shapes) -> list[Guard]:
        with self._runtime.planning_lock.current:
            return copy_context().run(self.planner.guards, self._given_operands(None, input_shapes))

    def output_shapes(self, input_shapes: Shapes) -> list[Shape] | None:
        with self._runtime.planning_lock.current:
            if input_shapes not in self._output_shapes:
                if len(self._output_shapes) >= _REMEMBERED_SHAPES:
                    self._output_shapes.clear()
                known = self._given_operands(None, input_shapes)
                try:
                    self._output_shapes[input_shapes] = self.planner.output_shapes(known)
                except OperatorError as error:
                    raise self._explained(error, input_shapes) from error.__cause__
            return self._output_shapes[input_shapes]

    def call(self, inputs: Sequence[Array]) -> list[Array]:
        """Outputs for these inputs, in borrowed frames: several threads can do this at once.

        A loop may carry large arrays that its condition does not touch. So an input is copied in
        only if an operator reads it, and an output that is an input is given back as it came.
        """
        subgraph = self.schedule.subgraph
        cached = self._cached_plan(None, tuple([array.shape for array in inputs]))
        frame, arena, idle = self._borrow(cached, 0)
        given = dict(zip(subgraph.inputs, inputs, strict=True))
        if frame.plan.updates:
            updated = frame.run_outside_arena(given, arena.recycler, {})
            result = CallResult(frame.outputs | updated, [frame.plan])
            given |= {i: x for i, x in updated.items() if subgraph.outputs.count(i) == 1}
        else:
            for index in self.schedule.read_inputs:
                frame.inputs[index][...] = given[index]
            result = self.run(frame)
        values, self.last_plans = result.values, result.plans
        outputs = [
            given[index] if index in given else self.value(index, values).copy()
            for index in subgraph.outputs
        ]
        idle.append(arena)
        return outputs

    def repeat(
        self, inputs: Sequence[Array], condition: Callable[[Sequence[Array]], bool]
    ) -> list[Array]:
        """Run a loop's body in one frame, for as long as the shapes stay the same.

        An array that the body only reads, or updates in place, stays in that frame. So it is
        copied once for the whole loop, and not once for each iteration.
        """
        carried = list(inputs)
        is_running = condition(carried)
        while is_running:
            shapes = tuple([array.shape for array in carried])
            frame, arena, idle = self._borrow(self._cached_plan(None, shapes), 0)
            while is_running and shapes == tuple([array.shape for array in carried]):
                carried = self._iterate(frame, carried)
                is_running = condition(carried)
            in_frame = set(map(id, frame.inputs.values()))
            carried = [array.copy() if id(array) in in_frame else array for array in carried]
            idle.append(arena)
        return carried

    def _iterate(self, frame: Frame, carried: Sequence[Array]) -> list[Array]:
        subgraph = self.schedule.subgraph
        given = dict(zip(subgraph.inputs, carried, strict=True))
        for index in self.schedule.read_inputs:
            if given[index] is not frame.inputs[index]:
                frame.inputs[index][...] = given[index]
                given[index] = frame.inputs[index]
        result = self.run(frame)
        self.last_plans, following = result.plans, []
        for old, new in zip(subgraph.inputs, subgraph.outputs, strict=True):
            array = given[new] if new in given else self.value(new, result.values)
            following.append(array if array is given[old] else array.copy())
        return following

    def run(self, first: Frame) -> CallResult:
        """Run a frame whose inputs are set, and every plan after it."""
        first.run()
        values, plans = dict(first.outputs), [first.plan]
        call, borrowed = CallResult(values, plans), []
        while dynamic_node := plans[-1].dynamic_node:
            try:
                results = self._run_dynamic_node(dynamic_node, values)
                cached = self._cached_plan(call, tuple(x.shape for x in results))
            except OperatorError as error:
                error.depends_on_values = error.__cause__ is None  # A cause is a kernel's bug.
                shapes = tuple(first.inputs[i].shape for i in self.schedule.subgraph.inputs)
                raise self._explained(error, shapes) from error.__cause__
            values.update(zip(dynamic_node.operator.outputs, results, strict=True))
            frame, arena, idle = self._borrow(cached, plans[-1].end + 1)
            for index, array in frame.inputs.items():
                array[...] = values[index]
            frame.run()
            values |= frame.outputs
            plans.append(frame.plan)
            borrowed.append((arena, idle))
        if borrowed:
            end = len(self.schedule.order)
            needed = (index for index in values if self.planner.is_needed(index, end))
            call.values = {index: values[index].copy() for index in needed}
            for arena, idle in borrowed:
                idle.append(arena)
        return call

    def value(self, index: int, values: Mapping[int, Array]) -> Array:
        """A tensor's array: from a call's values, or else a variable's or a constant's."""
        if index in values:
            return values[index]
        stored = self.schedule.stored(index)
        return (
            self._runtime.state.memory_of(stored) if stored.is_variable else stored.require_value()
        )

    def _run_dynamic_node(self, node: Node, values: Mapping[int, Array]) -> list[Array]:
        indices = node.operator.inputs
        inputs = [index if index is None else self.value(index, values) for index in indices]
        for observer in self._observers:
            observer.before(event_for(node, REFERENCE, inputs))
        with np.errstate(all="ignore"):
            if node.needs_values:
                node = self._configured_with(node, inputs)
            results = node.execute(inputs)
        size = sum(x.nbytes for x in results)
        self._runtime.budget.hold(("results", node.place), size, f"after {node}")
        for observer in self._observers:
            observer.after(event_for(node, REFERENCE, inputs, results))
        return results

    def _configured_with(self, node: Node, inputs: Sequence[Array | None]) -> Node:
        operands = {}
        for index, array in zip(node.operator.inputs, inputs, strict=True):
            if index is not None and array is not None:
                operands[index] = self.schedule.new_operand(index, array.shape, array)
        configured = self.schedule.node(node.place.operator, operands)
        configured.configure()
        return configured

    def _borrow(self, cached: CachedPlan, start: int) -> tuple[Frame, Arena, list[Arena]]:
        """A frame, its arena, and the list to put that in when the call is done with it."""
        idle = self._runtime.state.idle_arenas[self.schedule.index, start]
        try:
            arena = idle.pop()
        except IndexError:
            arena = None
        return *self._bound(cached, arena), idle

    def _bound(self, cached: CachedPlan, arena: Arena | None) -> tuple[Frame, Arena]:
        if arena and (frame := cached.frames.get(arena)):
            return frame, arena
        plan = cached.plan
        arena = arena.fitted_to(plan.arena_bytes) if arena else Arena(plan.arena_bytes)
        cached.frames[arena] = Frame(plan, arena.memory, self._runtime.state, self._observers)
        return cached.frames[arena], arena

    def _cached_plan(self, call: CallResult | None, shapes: Shapes) -> CachedPlan:
        """A call's next plan, given the shapes of the inputs or of the dynamic node's results."""
        previous = call.plans[-1] if call else None
        start, key = 0 if previous is None else previous.end + 1, (previous, shapes)
        if cached := self._plans[start].find(key):
            return cached
        try:
            with self._runtime.planning_lock.current:
                plans = self._plans[start]
                return plans.find(key) or plans.add(key, self._new_plan(call, start, shapes))
        except CompilerError as error:
            self._runtime.fall_back(error)
        return self._cached_plan(call, shapes)

    def _new_plan(self, call: CallResult | None, start: int, shapes: Shapes) -> Plan:
        runtime, index = self._runtime, self.schedule.index
        if call:
            given = self._given_operands(call.plans[-1], shapes)
            return self.planner.plan(start, given, call.operands())
        guards = cache(lambda: runtime.runner(index).guards(shapes))  # `self` would make a cycle.
        if self._stored and (plan := self._stored.read(shapes, guards)):
            runtime.budget.hold_plan(index, plan)
            return plan
        runtime.check(index)
        try:
            plan = self.planner.plan(0, self._given_operands(None, shapes), {})
        except OperatorError as error:
            raise self._explained(error, shapes) from error.__cause__
        if self._stored:
            self._stored.write(shapes, plan)
        runtime.release_source()
        return plan

    def _explained(self, error: OperatorError, input_shapes: Shapes) -> OperatorError:
        """Blame the input shapes only at an entry point, where the user chose them."""
        if not self.schedule.is_entry:
            return error
        return with_input_shapes(error, self.schedule.subgraph, input_shapes)

    def _given_operands(self, previous: Plan | None, shapes: Shapes) -> dict[int, Operand]:
        dynamic_node = previous.dynamic_node if previous else None
        indices = dynamic_node.operator.outputs if dynamic_node else self.schedule.subgraph.inputs
        return {
            i: self.schedule.new_operand(i, shape) for i, shape in zip(indices, shapes, strict=True)
        }
