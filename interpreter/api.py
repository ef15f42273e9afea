"""The `Interpreter` class, which has the interface of LiteRT's."""

import copy
import operator
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lucilite.compiler.cache.model_file import ModelFile
from lucilite.interpreter import snapshot
from lucilite.interpreter.arguments import ordered_inputs
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.core.settings import BackendName, Settings
from lucilite.interpreter.details import (
    OperatorDetails,
    TensorDetails,
    operator_details,
    signature_details,
    tensor_details,
)
from lucilite.interpreter.errors import DelegateError, StateError, UsageError
from lucilite.interpreter.loading import load, only_source
from lucilite.interpreter.native_options import NO_DELEGATES, OpResolverType, is_resolver_type
from lucilite.interpreter.observer import Observer
from lucilite.interpreter.plan import Placement
from lucilite.interpreter.shapes import fits_signature
from lucilite.interpreter.signature_runner import SignatureRunner, resolve_signature_key
from lucilite.interpreter.stream import Stream
from lucilite.interpreter.workspace import Workspace
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.registry import Kernels
from lucilite.models.element_type import Array, frozen
from lucilite.models.graph import Model, Shape, Subgraph, Tensor
from lucilite.models.limits import Limits, or_default
from lucilite.models.source import ModelSource


class Interpreter:
    """Runs a model from a file, from bytes, or from a `ModelBuilder`."""

    def __init__(
        self,
        model_path: ModelSource | None = None,
        model_content: bytes | Model | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        backend: BackendName = "auto",
        arithmetic: Arithmetic = "litert",
        observers: Iterable[Observer] = (),
        kernels: Kernels | None = None,
        limits: Limits | None = None,
        cache_weights: bool | None = None,
    ) -> None:
        if experimental_delegates:
            raise DelegateError(NO_DELEGATES)
        if not is_resolver_type(experimental_op_resolver_type):
            raise UsageError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        settings = Settings(
            backend=backend,
            threads=1 if num_threads is None else num_threads,
            arithmetic=arithmetic,
            keep_all_tensors=experimental_preserve_all_tensors,
            observers=tuple(observers),
            kernels=dict(kernels or {}),
            limits=or_default(limits),
        )
        self._compress_zero_points = experimental_compress_quantization_zero_points
        model, file = load(only_source(model_path, model_content), settings, cache_weights)
        runtime = Runtime(model, settings, file)
        self._adopt(runtime, {0: Workspace(runtime, 0)})

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.backend}, {self.model.summary()}>"

    @property
    def model(self) -> Model:
        return self._runtime.model

    @property
    def backend(self) -> str:
        """The backend in use, with "auto" resolved. That can change, if compiling fails."""
        return self._runtime.backend.name if self._runtime.backend else "reference"

    @property
    def device(self) -> str:
        """What the backend runs on: "CPU", or the name of an adapter."""
        return self._runtime.backend.device if self._runtime.backend else "CPU"

    @property
    def has_state(self) -> bool:
        """Whether one call can change what a later one gives."""
        return self._runtime.has_state

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compress_zero_points

    def run(self, /, *inputs: ArrayLike, **named_inputs: ArrayLike) -> list[Array]:
        """The outputs for these inputs. Threads may call this at once.

        Dynamic dimensions follow the inputs. Only `resize_tensor_input` changes a fixed one.
        """
        return self._main.run(ordered_inputs(self.model, inputs, named_inputs))

    def stream(self) -> Stream:
        """A new stream of calls, with all of the model's state to itself, from its initial values.

        Streams share the weights and the compiled code, and may run side by side.
        """
        return Stream(self._runtime, self._main.resized_shapes)

    def allocate_tensors(self) -> None:
        """Check, plan and compile the model for the current input shapes."""
        self._main.allocate()

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False
    ) -> None:
        """Give an input, by its tensor index, a new shape. `strict` keeps its fixed dimensions."""
        if np.ndim(tensor_size) != 1:
            raise UsageError(f"a shape is a list of sizes, not {tensor_size!r}")
        index, shape = operator.index(input_index), tuple(map(int, tensor_size))
        tensor = check_resize(self._main.graph, index, shape, strict)
        if tensor.is_variable and index not in self._main.input_shapes and shape != tensor.shape:
            self._main.deallocate()
            self._replace_tensor(index, replace(tensor, shape=shape))
        self._main.resize(index, shape)
        if index in self._main.input_shapes:
            self._main.resized_shapes[index] = shape

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy a value into a tensor. Its type and shape must be the tensor's."""
        target = self._main.plain_inputs.get(tensor_index)
        if (
            target is not None
            and type(value) is np.ndarray
            and (value.dtype is target.dtype or value.dtype == target.dtype)  # Once pickled.
            and value.shape == target.shape
        ):
            target[...] = value
        else:
            self._set_any_tensor(operator.index(tensor_index), value)

    def invoke(self) -> None:
        (self._main.single_call or self._main.invoke)()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an input, an output or a constant; of any tensor, if all are preserved."""
        array = None if subgraph_index else self._main.values.get(tensor_index)
        if array is not None and array.ndim:
            return array.copy()
        return self._workspace(subgraph_index).copy_of(operator.index(tensor_index))

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor's memory, valid until the next allocation."""
        return lambda: self._main.view(operator.index(tensor_index))

    def reset_all_variables(self) -> None:
        """Reset variable tensors and KV caches. As in LiteRT, resource variables stay."""
        with self._runtime.state.lock.current:
            self._runtime.reset_variables()

    def num_subgraphs(self) -> int:
        return len(self.model.subgraphs)

    def get_input_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(index, 0) for index in self._main.graph.inputs]

    def get_output_details(self) -> list[TensorDetails]:
        return [self._get_tensor_details(index, 0) for index in self._main.graph.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[TensorDetails]:
        count = len(self._workspace(subgraph_index).graph.tensors)
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {side: list(names) for side, names in sides.items()}
            for key, sides in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        return SignatureRunner(self, resolve_signature_key(self.model, signature_key))

    def get_plan(self, subgraph_index: int = 0) -> list[Placement]:
        """What runs each operator of a subgraph.

        After a data-dependent shape, and in a body that is not inlined, this is known once it ran.
        """
        workspace, runners = self._workspace(subgraph_index), self._runtime.runners
        if runners[subgraph_index].schedule.is_entry:
            workspace.allocate()
            plans = workspace.plans
        else:  # Any subgraph may call it or inline it. Later plans in this list take precedence.
            self.allocate_tensors()
            plans = [plan for runner in list(runners.values()) for plan in runner.last_plans]
            plans += [plan for each in list(self._workspaces.values()) for plan in each.plans]
        found = {x.operator: x for plan in plans for x in plan.placements(subgraph_index)}
        return sorted(found.values())

    # These four are private in LiteRT, but many scripts call them.

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> TensorDetails:
        workspace, index = self._workspace(subgraph_index), int(tensor_index)
        shape = workspace.shape(index)
        return tensor_details(workspace.graph, index, shape, self._compress_zero_points)

    def _get_op_details(self, op_index: int) -> OperatorDetails:
        return operator_details(self._main.graph, int(op_index))

    def _get_ops_details(self) -> list[OperatorDetails]:
        return list(map(self._get_op_details, range(len(self._main.graph.operators))))

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return signature_details(self.model.signatures)

    def __getstate__(self) -> dict[str, Any]:
        from lucilite.models.writer import serialize_model

        return {"version": snapshot.VERSION, "model": serialize_model(self.model), **self._state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        snapshot.require_readable(state["version"])
        self._restore(*snapshot.load_saved_model(state["model"], state["snapshot"]), state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin._restore(self.model, self._runtime.file, copy.deepcopy(self._state(), memo))
        return twin

    def _state(self) -> dict[str, Any]:
        ours = ("_runtime", "_workspaces", "_main", "_compress_zero_points")
        return {
            "snapshot": snapshot.take_snapshot(self._runtime, self._workspaces),
            "compress_zero_points": self._compress_zero_points,
            "attributes": {name: value for name, value in vars(self).items() if name not in ours},
        }

    def _restore(self, model: Model, file: ModelFile | None, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._compress_zero_points = state["compress_zero_points"]
        self._adopt(*snapshot.restore(model, state["snapshot"], file))

    def _adopt(self, runtime: Runtime, workspaces: dict[int, Workspace]) -> None:
        self._runtime, self._workspaces, self._main = runtime, workspaces, workspaces[0]

    def _workspace(self, subgraph: int) -> Workspace:
        if subgraph not in self._workspaces:
            if not 0 <= operator.index(subgraph) < self.num_subgraphs():
                count = self.num_subgraphs()
                raise UsageError(f"there is no subgraph {subgraph}; there are {count}")
            self._workspaces.setdefault(subgraph, Workspace(self._runtime, subgraph))
        return self._workspaces[subgraph]

    def _set_any_tensor(self, index: int, value: ArrayLike) -> None:
        tensor = self._main.tensor(index)
        if tensor.data is None or index in self._main.input_shapes:
            self._main.set(index, value)
        else:
            data = frozen(self._main.checked(index, value))
            self._replace_tensor(index, replace(tensor, data=data, sparsity=None))

    def _replace_tensor(self, index: int, tensor: Tensor) -> None:
        """Plans depend on constants and on variables' shapes, so changing one discards them."""
        main, *others = self.model.subgraphs
        main = replace(main, tensors=(*main.tensors[:index], tensor, *main.tensors[index + 1 :]))
        saved = snapshot.take_snapshot(self._runtime, self._workspaces)
        saved["variables"].pop((0, index), None)
        runtime, workspaces = snapshot.restore(
            replace(self.model, subgraphs=(main, *others)), saved
        )
        if self._main.is_allocated:
            workspaces[0].allocate()  # A value that an operator refuses must change nothing.
        self._adopt(runtime, workspaces)


class InterpreterWithCustomOps(Interpreter):
    """Native registerers cannot run here; the operators may be ours, or come from `kernels=`."""

    def __init__(
        self, custom_op_registerers: Sequence[object] | None = None, **arguments: Any
    ) -> None:
        if custom_op_registerers:
            message = "custom_op_registerers are ignored; give Python kernels with kernels="
            warnings.warn(message, stacklevel=2)
        super().__init__(**arguments)


def check_resize(graph: Subgraph, index: int, shape: Shape, strict: bool) -> Tensor:
    """Return the tensor, if it may be given this shape."""
    if not 0 <= index < len(graph.tensors):
        raise StateError(f"there is no tensor {index}; the inputs are {list(graph.inputs)}")
    tensor = graph.tensors[index]
    signature = tensor.shape_signature or tensor.shape
    if tensor.data is not None and index not in graph.inputs:
        reason = "it is a constant"
    elif min(shape, default=0) < 0:
        reason = "a size is negative"
    elif strict and not fits_signature(shape, signature):
        reason = f"only the dimensions marked -1 in {list(signature)} are dynamic"
    else:
        return tensor
    raise StateError(f"cannot resize {tensor.name!r} to {list(shape)}: {reason}")
