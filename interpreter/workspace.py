"""One subgraph's tensors, as `set_tensor`, `invoke` and `get_tensor` see them."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lucilite.interpreter.arguments import Binding, as_value_of
from lucilite.interpreter.core.caller_memory import is_owned_by_numpy
from lucilite.interpreter.core.executor import read_only
from lucilite.interpreter.core.frame import Call, Frame
from lucilite.interpreter.core.runtime import Runtime
from lucilite.interpreter.core.state import Arena
from lucilite.interpreter.core.subgraph_runner import CallResult
from lucilite.interpreter.errors import StateError, UsageError
from lucilite.interpreter.plan import Plan
from lucilite.interpreter.shapes import require_runnable
from lucilite.kernels.deadline import time_limit
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape, Tensor


class Workspace:
    # These three are read directly by the interpreter's hot path.
    plain_inputs: dict[int, Array]  # Those that take any array of their type and shape.
    values: dict[int, Array]  # Inputs, outputs and whatever else is kept.
    single_call: Call | None  # All of `invoke`, where no shape depends on data.
    _frame: Frame | None

    def __init__(self, runtime: Runtime, subgraph: int) -> None:
        self.graph = runtime.model.subgraphs[subgraph]
        self.input_shapes = {index: self.graph.tensors[index].shape for index in self.graph.inputs}
        # What `resize_tensor_input` last set. Calls change `input_shapes`, but never this.
        self.resized_shapes: dict[int, Shape] = {}
        self._last_call = CallResult({}, [])
        self._runtime = runtime
        self._runner = runtime.runner(subgraph)
        self._arena: Arena | None = None
        self.deallocate()

    @property
    def is_allocated(self) -> bool:
        return self._frame is not None

    @property
    def plans(self) -> list[Plan]:
        return self._last_call.plans

    def deallocate(self) -> None:
        self._frame, self.plain_inputs, self.values, self.single_call = None, {}, {}, None
        self._last_call.values = {}  # They are views, which would keep the arena alive.
        self._configured: dict[int, Operand] = {}

    def allocate(self) -> None:
        if self._frame is not None:
            return
        timeout = self._runtime.limits.timeout
        with time_limit(timeout):
            earlier = self._arena
            frame, self._arena = self._runner.first_frame(self._shapes(), earlier)
        for array in frame.outputs.values() if earlier is self._arena else ():
            if array.flags.writeable:
                array[...] = b"" if array.dtype.hasobject else 0
        self._runner.reset_variables()  # As in LiteRT, new shapes start from the initial state.
        result = CallResult(dict(frame.outputs), [frame.plan])
        # One statement, so that Ctrl-C cannot leave a new frame with the old frame's values.
        self._frame, self._last_call, self.values = frame, result, result.values
        if frame.plan.updates:  # Tensors may lie outside the arena, which the hot path ignores.
            return
        self.single_call = None if frame.plan.dynamic_node or timeout else frame.run
        for index, array in frame.inputs.items():
            element_type = self.graph.tensors[index].type
            if element_type.is_fixed_width and not element_type.packed_bits:
                self.plain_inputs[index] = array

    def view(self, index: int) -> Array:
        """The caller may keep a view, so the next shape must not reuse its arena."""
        self._move_into_arena()
        self._arena = None
        return self.array(index).view()

    def resize(self, index: int, shape: Shape) -> None:
        """Only an input's shape is the caller's to choose: the operators infer the others."""
        if self.input_shapes.get(index, shape) != shape:
            self.deallocate()  # First, or an interrupt could leave a frame of the old shape.
            self.input_shapes[index] = shape

    def invoke(self) -> None:
        if self._frame is None:
            raise StateError("call allocate_tensors() before invoke(), and again after a resize")
        self._move_into_arena()
        with time_limit(self._runtime.limits.timeout):
            result = self._runner.run(self._frame)
        self.values, self._last_call = result.values | self._frame.inputs, result

    def call(
        self, inputs: Mapping[int, Array], bindings: Sequence[Binding] = ()
    ) -> dict[int, Array]:
        """Resize to these inputs, allocate if need be, set them, invoke, and update the bindings.

        Returns the outputs that are in new arrays already, and so need no copy.
        """
        for index, array in inputs.items():
            self.resize(index, array.shape)
        self.allocate()
        frame, arena = self._frame, self._arena  # There is no arena while a view may be held.
        if frame and frame.plan.updates and arena and len(inputs) == len(frame.inputs):
            return self._call_outside_arena(frame, arena, inputs, bindings)
        self.fill(inputs)
        (self.single_call or self.invoke)()
        if bindings:
            self._require_shapes(bindings)
            self._write_back(bindings)
        return {}

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """New arrays of the outputs for these inputs. Threads may call this at once."""
        runtime, graph = self._runtime, self.graph
        require_runnable(graph, inputs, self.resized_shapes)
        if runtime.has_state:  # Calls are serialized, so they can share the tensors of `invoke`.
            with runtime.state.lock.current:
                new = self.call(dict(zip(graph.inputs, inputs, strict=True)))
                return [new.pop(i) if i in new else self.array(i).copy() for i in graph.outputs]
        outputs = runtime.call(self._runner.schedule.index, inputs)
        for position, index in enumerate(graph.outputs):
            if index in self.input_shapes:  # Passed through, so still the caller's array.
                outputs[position] = outputs[position].copy()
        return outputs

    def copy_of(self, index: int) -> Any:
        array = self.array(index)
        return array.copy() if array.ndim or array.dtype.hasobject else array[()]  # As in LiteRT.

    def tensor(self, index: int) -> Tensor:
        count = len(self.graph.tensors)
        if not 0 <= operator.index(index) < count:
            raise UsageError(f"there is no tensor {index}; there are {count}")
        return self.graph.tensors[index]

    def shape(self, index: int) -> Shape:
        """The latest shape that is known."""
        if index in self.input_shapes:
            return self.input_shapes[index]
        tensor = self.tensor(index)
        if tensor.type is ElementType.VARIANT:  # A scalar, whatever array stores its list.
            return tensor.shape
        if index in self.values:
            return self.values[index].shape
        return self._last_call.operands().get(index, tensor).shape

    def checked(self, index: int, value: Any) -> Array:
        """The value as an array, if it has the tensor's type and shape."""
        tensor = self.tensor(index)
        if self._frame is None and tensor.data is None:
            raise StateError(f"call allocate_tensors() before setting {tensor.name!r}")
        array, shape = as_value_of(tensor, value), self.shape(index)
        if array.shape != shape:
            raise UsageError(
                f"{tensor.name!r} has shape {list(shape)}; the value has {list(array.shape)}. "
                "To change the shape, call resize_tensor_input() and allocate_tensors()"
            )
        return array

    def set(self, index: int, value: Any) -> None:
        """A tensor that is not kept takes no value, as its operator will write it anyway."""
        array = self.checked(index, value)
        if index in self.values or self.graph.tensors[index].is_variable:
            self.fill({index: array})

    def fill(self, values: Mapping[int, Array]) -> None:
        self._move_into_arena()
        for index, array in values.items():
            if self.graph.tensors[index].is_variable and index not in self.values:
                self.array(index)[...] = array
            elif index not in self.values:
                self.values[index] = array.copy()
            elif self.values[index].flags.writeable:  # Folded results are not.
                self.values[index][...] = array

    def array(self, index: int) -> Array:
        """The tensor's own memory. A constant's is read-only."""
        tensor = self.tensor(index)
        if index in self.values:
            return self.values[index]
        stored = self._runner.schedule.stored(index)
        if stored.is_variable:
            return self._runtime.variable(stored)
        if stored.value is not None:
            return read_only(stored.value)
        if self._frame is None:
            raise StateError(self._how_to_allocate(tensor))
        if (folded := self._folded_value(index)) is not None:
            return folded
        if index in self.graph.outputs or self._runtime.settings.keep_all_tensors:
            self._runtime.limits.check_tensor(tensor.name, tensor.shape, tensor.type)
            zero = b"" if tensor.type.dtype.hasobject else 0  # `invoke` gives it a shape.
            return np.full(tensor.shape, zero, tensor.type.dtype)
        raise StateError(
            f"tensor {index} {tensor.name!r} is not kept, as its memory is reused; to read it, "
            "make the interpreter with experimental_preserve_all_tensors=True"
        )

    def _call_outside_arena(
        self, frame: Frame, arena: Arena, inputs: Mapping[int, Array], bindings: Sequence[Binding]
    ) -> dict[int, Array]:
        """Leave the updated tensors in the caller's arrays, and keep views of those as values."""
        updates = frame.plan.updates
        # Let go of the last call's arrays first, so that this one can reuse their memory.
        self.values = self._last_call.values = values = dict(frame.outputs)
        self._require_shapes(bindings)
        in_place, others = {}, []
        for each in bindings:
            if each.address and updates.get(each.output) == each.input:
                in_place[each.output] = each.address
                values[each.input] = values[each.output] = each.array
            else:
                others.append(each)
        for index in (old for new, old in updates.items() if new not in in_place):
            if is_owned_by_numpy(inputs[index]):
                values[index] = inputs[index].view()
            else:
                values[index][...] = inputs[index]
        with time_limit(self._runtime.limits.timeout):
            new = frame.run_outside_arena(inputs, arena.recycler, in_place)
        values |= {index: array.view() for index, array in new.items()}
        self._write_back(others)
        return new

    def _move_into_arena(self) -> None:
        """Call this before any write to `values`, which may be views of the caller's arrays."""
        if self._frame and self._frame.plan.updates:
            for index, array in self._frame.outputs.items():
                if self.values[index] is not array:
                    array[...] = self.values[index]
                    self.values[index] = array

    def _require_shapes(self, bindings: Sequence[Binding]) -> None:
        for each in bindings:
            if (shape := self.shape(each.output)) != each.array.shape:
                raise UsageError(
                    f"output {each.output_name!r} has shape {list(shape)}, so it cannot be bound "
                    f"to input {each.input_name!r}, which has {list(each.array.shape)}"
                )

    def _write_back(self, bindings: Sequence[Binding]) -> None:
        for each in bindings:
            each.array[...] = self.array(each.output)

    def _shapes(self) -> tuple[Shape, ...]:
        return tuple([self.input_shapes[index] for index in self.graph.inputs])

    def _folded_value(self, index: int) -> Array | None:
        """The first plan does not keep its folded tensors, so they are computed again."""
        self._configured = self._configured or self._runner.configured(self._shapes())
        operand = self._configured.get(index) or self._last_call.operands().get(index)
        return operand.value if operand else None

    def _how_to_allocate(self, tensor: Tensor) -> str:
        if self._runner.schedule.index == 0:
            return f"call allocate_tensors() before reading {tensor.name!r}"
        return (
            f"{tensor.name!r} has no value: call its signature's runner first or, in a subgraph "
            "of control flow, watch it with an observer"
        )
