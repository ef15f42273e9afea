"""A model with its settings and its state: the context that kernels run in."""

from collections.abc import Hashable, MutableMapping, Sequence
from typing import Any

from lucilite.interpreter.executor import Executor
from lucilite.interpreter.locks import ForkSafeLock
from lucilite.interpreter.schedule import Schedule
from lucilite.interpreter.settings import Settings
from lucilite.kernels.errors import KernelError
from lucilite.kernels.registry import registered_kernels
from lucilite.models.element_type import Array
from lucilite.models.graph import Model, Subgraph


class Runtime:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model = model
        self.settings = settings
        self.arithmetic = settings.arithmetic
        self.resources: MutableMapping[Hashable, Any] = {}
        self.kernels = {**registered_kernels(), **settings.kernels}
        self.backend = settings.open_backend()
        self.executors: dict[int, Executor] = {}
        self._checked: set[int] = set()
        self._lock = ForkSafeLock()

    def executor(self, subgraph: int) -> Executor:
        with self._lock.current:
            if subgraph not in self.executors:
                schedule = Schedule(subgraph, self.kernels, self)
                executor = Executor(schedule, self.backend, self.settings, self._lock)
                self.executors[subgraph] = executor
            return self.executors[subgraph]

    def check(self, subgraph: int) -> Subgraph:
        count = len(self.model.subgraphs)
        if not 0 <= subgraph < count:
            raise KernelError(f"it refers to subgraph {subgraph}, but there are {count}")
        if subgraph not in self._checked:
            self.executor(subgraph).schedule.check()
            self._checked.add(subgraph)
        return self.model.subgraphs[subgraph]

    def call(self, subgraph: int, inputs: Sequence[Array]) -> list[Array]:
        graph = self.check(subgraph)
        expected = [graph.tensors[index].type.dtype for index in graph.inputs]
        if [array.dtype for array in inputs] != expected:
            takes, got = ", ".join(map(str, expected)), ", ".join(str(x.dtype) for x in inputs)
            raise KernelError(f"subgraph {subgraph} takes ({takes}); it was given ({got})")
        return self.executors[subgraph].call(inputs)
