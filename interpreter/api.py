"""The interpreter that programs use, called as LiteRT's is."""

import operator
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lucilite.interpreter.details import Details, tensor_details
from lucilite.interpreter.errors import StateError, UsageError
from lucilite.interpreter.frame import Frame
from lucilite.interpreter.observer import Observer
from lucilite.interpreter.plan import Placement, Plan
from lucilite.interpreter.runtime import Runtime
from lucilite.interpreter.settings import Settings
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.registry import Kernels
from lucilite.models.element_type import Array, ElementType
from lucilite.models.encoding import as_strings
from lucilite.models.graph import Model, Shape, Tensor
from lucilite.models.loader import load_model


class Interpreter:
    """Runs a model from a file, from bytes, or from a `ModelBuilder`."""

    _frame: Frame | None
    _plans: list[Plan]
    _inputs: dict[int, Array]
    _values: dict[int, Array]

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | Model | None = None,
        *,
        num_threads: int | None = None,
        experimental_preserve_all_tensors: bool = False,
        backend: str = "auto",
        arithmetic: Arithmetic = "litert",
        observers: Iterable[Observer] = (),
        kernels: Kernels | None = None,
    ) -> None:
        settings = Settings(
            backend=backend,
            threads=1 if num_threads is None else num_threads,
            arithmetic=arithmetic,
            keep_all_tensors=experimental_preserve_all_tensors,
            observers=tuple(observers),
            kernels=dict(kernels or {}),
        )
        self._runtime = Runtime(_load(model_path, model_content), settings)
        self._executor = self._runtime.executor(0)
        self._graph = self._runtime.model.subgraphs[0]
        self._input_shapes = {i: self._graph.tensors[i].shape for i in self._graph.inputs}
        self._deallocate()

    @property
    def backend(self) -> str:
        """The backend in use, with "auto" resolved."""
        return self._runtime.backend.name if self._runtime.backend else "reference"

    def allocate_tensors(self) -> None:
        """Check, plan and compile the model for the current input shapes."""
        if self._frame is not None:
            return
        self._runtime.check(0)
        frame = self._executor.new_frame(tuple(self._input_shapes[i] for i in self._graph.inputs))
        self._frame, self._plans = frame, [frame.plan]
        self._inputs, self._values = frame.imports, frame.exports

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False
    ) -> None:
        """Give an input, named by its tensor index, a new shape. `strict` allows only free axes."""
        shape = tuple(map(operator.index, tensor_size))
        if input_index not in self._input_shapes:
            raise StateError(
                f"tensor {input_index} is not an input: {list(self._input_shapes)} are"
            )
        tensor = self._graph.tensors[input_index]
        if min(shape, default=0) < 0:
            raise StateError(f"cannot resize {tensor.name!r} to {list(shape)}: a size is negative")
        signature = tensor.shape_signature or tensor.shape
        if strict and not fits_signature(shape, signature):
            raise StateError(
                f"cannot resize {tensor.name!r} to {list(shape)}: only the axes marked -1 in "
                f"{list(signature)} are free"
            )
        if shape != self._input_shapes[input_index]:
            self._input_shapes[input_index] = shape
            self._deallocate()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy a value into an input. Its type and shape must be the tensor's."""
        target = self._inputs.get(tensor_index)
        if target is None:
            target = self._settable_array(tensor_index)
        is_plain = type(value) is np.ndarray and value.dtype is target.dtype
        if not is_plain or value.shape != target.shape or target.dtype.hasobject:  # type: ignore[union-attr]
            value = _checked_value(self._graph.tensors[tensor_index], target.shape, value)
        target[...] = value

    def invoke(self) -> None:
        frame = self._frame
        if frame is None:
            raise StateError("call allocate_tensors() before invoke(), and again after a resize")
        if frame.plan.deferred is None:
            frame.run()
        else:
            outcome = self._executor.run(frame)
            self._values, self._plans = outcome.values | frame.imports, outcome.plans

    def get_tensor(self, tensor_index: int) -> Array:
        """A copy of an input, an output or a constant; of any tensor, if all are preserved."""
        array = self._values.get(tensor_index)
        return (self._readable_array(tensor_index) if array is None else array).copy()

    def get_input_details(self) -> list[Details]:
        return [self._details(index) for index in self._graph.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._details(index) for index in self._graph.outputs]

    def get_tensor_details(self) -> list[Details]:
        return [self._details(index) for index in range(len(self._graph.tensors))]

    def get_plan(self) -> list[Placement]:
        """What runs each operator. Past a data-dependent shape, this is known after `invoke`."""
        self.allocate_tensors()
        return sorted(placement for plan in self._plans for placement in plan.placements())

    def _deallocate(self) -> None:
        self._frame, self._plans, self._inputs, self._values = None, [], {}, {}

    def _details(self, index: int) -> Details:
        tensor = self._graph.tensors[index]
        planned = (plan.operands[index].shape for plan in self._plans if index in plan.operands)
        return tensor_details(
            tensor, index, next(planned, self._input_shapes.get(index, tensor.shape))
        )

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= operator.index(index) < len(self._graph.tensors):
            raise UsageError(
                f"there is no tensor {index}; the model has {len(self._graph.tensors)}"
            )
        return self._graph.tensors[index]

    def _settable_array(self, index: int) -> Array:
        tensor = self._tensor(index)
        if self._frame is None:
            raise StateError(f"call allocate_tensors() before setting {tensor.name!r}")
        if not tensor.is_variable:
            raise UsageError(f"tensor {index} {tensor.name!r} is neither an input nor a variable")
        return self._executor.value(index, {})

    def _readable_array(self, index: int) -> Array:
        tensor = self._tensor(index)
        stored = self._executor.schedule.stored(index)
        if stored.value is not None or stored.is_variable:
            return self._executor.value(index, {})
        if self._frame is None:
            raise StateError(f"call allocate_tensors() before reading {tensor.name!r}")
        for plan in self._plans:
            if index in plan.operands and (folded := plan.operands[index].value) is not None:
                return folded
        if index in self._graph.outputs or self._runtime.settings.keep_all_tensors:
            return np.zeros(tensor.shape, tensor.type.dtype)  # Its shape is settled at invoke.
        raise StateError(
            f"tensor {index} {tensor.name!r} is not kept, as its memory is reused; to read it, "
            "make the interpreter with experimental_preserve_all_tensors=True"
        )


def fits_signature(shape: Shape, signature: Shape) -> bool:
    pairs = zip(shape, signature, strict=False)
    return len(shape) == len(signature) and all(fixed in (size, -1) for size, fixed in pairs)


def _load(path: str | os.PathLike[str] | None, content: bytes | Model | None) -> Model:
    if path is not None and content is None:
        return path if isinstance(path, Model) else load_model(path)
    if content is not None and path is None:
        if not isinstance(content, bytes | bytearray | memoryview | Model):
            raise TypeError(f"model_content takes bytes, not {type(content).__name__}")
        return content if isinstance(content, Model) else load_model(content)
    raise UsageError("give either model_path or model_content")


def _checked_value(tensor: Tensor, shape: Shape, value: Any) -> Array:
    array = as_strings(value) if tensor.type is ElementType.STRING else np.asarray(value)
    if array.dtype != tensor.type.dtype:
        raise UsageError(f"{tensor.name!r} takes {tensor.type}; the value is {array.dtype}")
    if array.shape != shape:
        raise UsageError(
            f"{tensor.name!r} has shape {list(shape)}; the value has {list(array.shape)}. "
            "To change the shape, call resize_tensor_input() and allocate_tensors()"
        )
    return array
