"""A model with its settings and its state: the context that kernels run in."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from contextvars import ContextVar, copy_context
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar, cast

from lucilite.compiler.backend import Backend, CompilerError
from lucilite.compiler.cache.model_file import ModelFile
from lucilite.interpreter.core.budget import MemoryBudget
from lucilite.interpreter.core.locks import ForkSafeLock
from lucilite.interpreter.core.schedule import Schedule
from lucilite.interpreter.core.settings import Settings, warn_of_fallback
from lucilite.interpreter.core.state import State
from lucilite.interpreter.core.stored_plans import StoredPlans
from lucilite.interpreter.core.subgraph_runner import SubgraphRunner
from lucilite.interpreter.environment import read_environment
from lucilite.kernels.deadline import check_time, time_limit
from lucilite.kernels.errors import KernelError
from lucilite.kernels.lists.item_types import item_types
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import (
    Kernels,
    builtin_kernels,
    registered_kernels,
    registry_name,
    require_kernel_class,
)
from lucilite.kernels.resources import Resources
from lucilite.models.element_type import Array
from lucilite.models.entry_points import check_signatures
from lucilite.models.graph import Model, Shape, Subgraph

if TYPE_CHECKING:
    from lucilite.compiler.cpu.backend import CpuBackend
    from lucilite.kernels.primitives import Primitive

Result = TypeVar("Result")

# The chain of calling subgraphs that led this thread to the subgraph that it is checking.
_being_checked: ContextVar[tuple[tuple[Runtime, int], ...]] = ContextVar("callers", default=())


class Runtime:
    def __init__(self, model: Model, settings: Settings, file: ModelFile | None = None) -> None:
        """`file` holds the model's constants, and says whether the cache may store them."""
        for kernel in settings.kernels.values():
            require_kernel_class(kernel)
        settings.limits.check(model)
        check_signatures(model)
        self.model, self.file = model, file
        self.settings = settings
        self.arithmetic = settings.arithmetic
        self.limits = settings.limits
        self.kernels = registered_kernels(settings.kernels)
        self.item_types = item_types(model, self.kernels)
        self._environment = read_environment()
        self.backend = settings.open_backend(self._environment)
        self.runners: dict[int, SubgraphRunner] = {}
        self.budget = MemoryBudget(model, settings.limits)
        self.planning_lock = ForkSafeLock(delays_fork=True)
        self._has_state: bool | None = None
        self.signatures = {each.key: each for each in reversed(model.signatures)}  # The first wins.
        self._entries = {0, *(signature.subgraph for signature in model.signatures)}
        self._checked: set[int] = set()
        self._depth_below: Counter[int] = Counter()  # How deep each subgraph's calls nest.
        self._has_fallen_back = False
        # Plans and their kernels serve all streams, so they look up the caller's state here.
        self._state = ContextVar("state", default=State(Resources()))  # noqa: B039

    @property
    def state(self) -> State:
        return self._state.get()

    @property
    def resources(self) -> Resources:
        return self._state.get().resources

    def with_state(self, state: State, function: Callable[[], Result]) -> Result:
        context = copy_context()  # A copy needs no reset, which an interrupt could skip.
        context.run(self._state.set, state)
        return context.run(function)

    def runner(self, subgraph: int) -> SubgraphRunner:
        if subgraph not in self.runners:
            owner = weakref.proxy(self)  # With no cycle, dropping the runtime frees all it holds.
            with self.planning_lock.current:
                schedule = Schedule(subgraph, self.kernels, owner, subgraph in self._entries)
                if subgraph and self.backend and not self.settings.shows_operators:
                    schedule.join_row_updates()
                if subgraph not in self.runners:
                    self.runners[subgraph] = SubgraphRunner(schedule, owner)
        return self.runners[subgraph]

    def reset_variables(self) -> None:
        self.resources.clear_caches()
        for runner in list(self.runners.values()):
            runner.reset_variables()

    def reset_state(self) -> None:
        self.resources.clear()
        self.reset_variables()

    def check(self, subgraph: int) -> Subgraph:
        self._require_subgraph(subgraph)
        if subgraph not in self._checked:
            self._check_once(subgraph)
        if callers := _being_checked.get():
            self._count_nesting(subgraph, callers)
        return self.model.subgraphs[subgraph]

    def output_shapes(self, subgraph: int, shapes: Sequence[Shape]) -> list[Shape] | None:
        self.check(subgraph)
        with time_limit(self.limits.timeout):  # Folding a constant can take any time.
            return self.runners[subgraph].output_shapes(tuple(shapes))

    def call(self, subgraph: int, inputs: Sequence[Array]) -> list[Array]:
        self._require_subgraph(subgraph)
        runner = self.runner(subgraph)
        expected = runner.schedule.input_dtypes
        if [array.dtype for array in inputs] != expected:
            takes, got = ", ".join(map(str, expected)), ", ".join(str(x.dtype) for x in inputs)
            raise KernelError(f"subgraph {subgraph} takes ({takes}); it was given ({got})")
        if self.limits.timeout is None:
            return runner.call(inputs)
        with time_limit(self.limits.timeout):
            check_time()
            return runner.call(inputs)

    def reserve(self, key: Hashable, size: int) -> None:
        self.budget.hold(key, size, "with its state")

    def repeat(
        self, subgraph: int, inputs: Sequence[Array], condition: Callable[[Sequence[Array]], bool]
    ) -> list[Array]:
        self.check(subgraph)
        return self.runners[subgraph].repeat(inputs, condition)

    def variable(self, operand: Operand) -> Array:
        return self.state.memory_of(operand)

    def inline(
        self, subgraph: int, inputs: Sequence[Operand], overwritable: Collection[Operand] = ()
    ) -> tuple[list[Primitive], list[Operand]]:
        self.check(subgraph)
        return self.runners[subgraph].planner.inline(inputs, overwritable)

    def variables(self) -> dict[tuple[int, int], Array]:
        """The variable tensors that exist so far, by subgraph and tensor index."""
        return {
            (subgraph, index): runner.value(index, {})
            for subgraph, runner in list(self.runners.items())
            for index in runner.schedule.variables
        }

    @cached_property
    def _operator_names(self) -> set[str]:
        return {registry_name(each) for graph in self.model.subgraphs for each in graph.operators}

    @property
    def has_state(self) -> bool:
        """Whether one call can change what another gives."""
        if self._has_state is None:
            with self.planning_lock.current:
                self._has_state = self._find_state()
        return self._has_state

    def _find_state(self) -> bool:
        from lucilite.kernels.operators.control_flow import ControlFlow  # Slow to import.

        tensors = (tensor for graph in self.model.subgraphs for tensor in graph.tensors)
        kernels = filter(None, map(self.kernels.get, self._operator_names))
        return any(tensor.is_variable for tensor in tensors) or not all(
            kernel.is_pure or issubclass(kernel, ControlFlow) for kernel in kernels
        )

    def stored_plans(self, schedule: Schedule) -> StoredPlans | None:
        """A key cannot cover the code of an observer or of a user's kernel, so those get none."""
        disk = self.file and self.file.cache
        if not (self.file and disk and schedule.is_entry and self.backend):
            return None
        if self.backend.name != "cpu" or self.settings.observers or self.user_kernels():
            return None
        backend = cast("CpuBackend", self.backend)
        return StoredPlans(disk, self.file.digest, backend, self.settings, schedule)

    def user_kernels(self) -> Kernels:
        """Those that the model uses."""
        ours, given = builtin_kernels(), self.kernels.maps[0]
        used = given and {name: given[name] for name in self._operator_names if name in given}
        return {name: kernel for name, kernel in used.items() if kernel is not ours.get(name)}

    def release_source(self) -> None:
        if self.file:
            self.file.release()

    def use_backend(self, backend: Backend | None) -> None:
        """Plan for this one from now on. State lives outside the plans, and so stays."""
        self.backend = backend
        for runner in self.runners.values():
            runner.start_planning()

    def fall_back(self, error: CompilerError) -> None:
        """Go on without the cpu backend."""
        if self.settings.backend == "cpu":
            raise error
        with self.planning_lock.current:
            self.use_backend(self.settings.open_backend(self._environment, use_cpu=False))
            is_first, self._has_fallen_back = not self._has_fallen_back, True
        if is_first:
            warn_of_fallback(str(error))

    def _require_subgraph(self, subgraph: int) -> None:
        count = len(self.model.subgraphs)
        if not 0 <= subgraph < count:
            raise KernelError(f"it refers to subgraph {subgraph}, but there are {count}")

    def _check_once(self, subgraph: int) -> None:
        callers = _being_checked.get()
        if (self, subgraph) in callers:
            raise KernelError(f"it calls subgraph {subgraph} from within that subgraph")
        self._count_nesting(subgraph, callers)
        context = copy_context()
        context.run(_being_checked.set, (*callers, (self, subgraph)))
        context.run(self.runner(subgraph).schedule.check)
        self._checked.add(subgraph)

    def _count_nesting(self, subgraph: int, callers: Sequence[tuple[Runtime, int]]) -> None:
        """A subgraph is checked once, but may be reached again from deeper down."""
        chain, below = [i for runtime, i in callers if runtime is self], self._depth_below
        self.limits.require("nesting", len(chain) + below[subgraph], "subgraphs nest to a depth of")
        if chain:
            below[chain[-1]] = max(below[chain[-1]], below[subgraph] + 1)
