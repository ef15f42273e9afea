"""An interpreter as plain data, with no plans or compiled code: what pickling and copying keep."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.runtime import Runtime
from lucilite.interpreter.settings import Settings
from lucilite.interpreter.workspace import Workspace
from lucilite.kernels.registry import builtin_kernels
from lucilite.models.element_type import Array
from lucilite.models.graph import Model, Shape, Tensor

VERSION = 1


@dataclass(frozen=True)
class SavedWorkspace:
    input_shapes: dict[int, Shape]
    values: dict[int, Array] | None  # None if it was not allocated.


@dataclass(frozen=True)
class Snapshot:
    version: int
    model: Model
    settings: Settings  # Its kernels are all the user's that the model needs, global ones too.
    resources: dict[Hashable, Any]
    variables: dict[tuple[int, int], Array]  # By subgraph and tensor.
    workspaces: dict[int, SavedWorkspace]

    @classmethod
    def of(cls, runtime: Runtime, workspaces: Mapping[int, Workspace]) -> Self:
        ours, used = builtin_kernels(), runtime.used_kernels.items()
        users = {name: kernel for name, kernel in used if kernel is not ours.get(name)}
        with runtime.turn.current:
            return cls(
                VERSION,
                runtime.model,
                replace(runtime.settings, kernels=users),
                dict(runtime.resources),
                {key: array.copy() for key, array in runtime.variables().items()},
                {index: _saved(workspace) for index, workspace in workspaces.items()},
            )

    def with_tensor(self, index: int, tensor: Tensor) -> Self:
        """The same, but for one tensor of the first subgraph."""
        main, *others = self.model.subgraphs
        main = replace(main, tensors=(*main.tensors[:index], tensor, *main.tensors[index + 1 :]))
        return replace(
            self,
            model=replace(self.model, subgraphs=(main, *others)),
            variables={key: array for key, array in self.variables.items() if key != (0, index)},
        )

    def restore(self) -> tuple[Runtime, dict[int, Workspace]]:
        if self.version != VERSION:
            raise UsageError(f"the pickle is of version {self.version}; lucilite reads {VERSION}")
        kernels = {**builtin_kernels(), **self.settings.kernels}
        runtime = Runtime(self.model, replace(self.settings, kernels=kernels))
        runtime.resources.update(self.resources)
        workspaces = {index: Workspace(runtime, index) for index in self.workspaces}
        for index, saved in self.workspaces.items():
            workspaces[index].input_shapes = dict(saved.input_shapes)
            if saved.values is not None:
                workspaces[index].allocate()
                workspaces[index].fill(saved.values)
        for (subgraph, index), values in self.variables.items():
            runtime.executor(subgraph).value(index, {})[...] = values
        return runtime, workspaces


def _saved(workspace: Workspace) -> SavedWorkspace:
    values = {index: array.copy() for index, array in workspace.values.items()}
    return SavedWorkspace(dict(workspace.input_shapes), values if workspace.is_allocated else None)
