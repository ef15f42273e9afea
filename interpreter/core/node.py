"""A node: an operator with its operands and its kernel.

It checks what the kernel gives back. A kernel's error says why; the node adds where.
"""

from __future__ import annotations

import operator as python_operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lucilite.interpreter.errors import OperatorError
from lucilite.kernels.base import Context, Kernel, is_builtin_kernel
from lucilite.kernels.bases.in_float32 import InFloat32
from lucilite.kernels.deadline import check_time
from lucilite.kernels.errors import KernelError, NotLowerableError, ValueNotKnownError
from lucilite.kernels.memory import Allocations
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import Array
from lucilite.models.errors import LimitError, LuciliteError
from lucilite.models.graph import Operator, Shape

if TYPE_CHECKING:
    from lucilite.kernels.primitives import Guard, Primitive


class NodePlace(NamedTuple):
    subgraph: int
    operator: int


class Node:
    _is_builtin = False  # Until its kernel exists.

    def __init__(
        self,
        place: NodePlace,
        operator: Operator,
        kernel_class: type[Kernel],
        context: Context,
        inputs: Sequence[Operand | None],
        outputs: Sequence[Operand],
        intermediates: Sequence[Operand],
    ) -> None:
        self.place = place
        self.operator = operator
        self.inputs = inputs
        self.outputs = outputs
        self.has_shapes = False  # Whether `configure` has inferred the output shapes.
        self.needs_values = False  # Whether it must be configured again, with its inputs' values.
        self.fallback_reason: str | None = None  # Why it runs on NumPy, if it does.
        self.copies: Allocations = {}  # The arrays that a plan keeps for it.

        def make_kernel(inputs: Sequence[Operand | None], outputs: Sequence[Operand]) -> Kernel:
            return kernel_class(operator, inputs, outputs, context, intermediates, place)

        try:
            self._phases: Kernel | InFloat32  # What to configure, execute and lower.
            if kernel_class.runs_in_float32(x.type for x in self.operands):
                self._phases = InFloat32(make_kernel, inputs, outputs)
                self.kernel = self._phases.kernel
            else:
                self._phases = self.kernel = make_kernel(inputs, outputs)
            self._is_builtin = is_builtin_kernel(type(self.kernel))
            self.kernel.check_types()
        except Exception as error:
            raise self._located(error) from _cause(error)

    def __del__(self) -> None:
        """A kernel's closures refer to it, and that cycle would keep the weights in memory."""
        if self._is_builtin:  # At exit, this module's globals may be gone already.
            vars(self.kernel).clear()

    def __str__(self) -> str:
        subgraph = f"subgraph {self.place.subgraph}, " if self.place.subgraph else ""
        return f"{subgraph}operator {self.place.operator} {self.operator.name}"

    @property
    def operands(self) -> list[Operand]:
        return [*filter(None, self.inputs), *self.outputs]

    @property
    def touches_state(self) -> bool:
        return not self.kernel.is_pure or any(operand.is_variable for operand in self.operands)

    @property
    def is_foldable(self) -> bool:
        known = all(operand.value is not None for operand in filter(None, self.inputs))
        is_empty = self.has_shapes and not any(output.size for output in self.outputs)
        return not self.touches_state and (known or is_empty or self.kernel.reads_only_shapes)

    def configure(self) -> None:
        """Check the inputs, and infer the output shapes unless they depend on data."""
        check_time()
        try:
            shapes = self._phases.configure(*self.inputs)
            if shapes is not None:
                self._set_shapes(shapes)
        except ValueNotKnownError:
            self.needs_values = True
        except Exception as error:
            raise self._located(error) from _cause(error)

    def update_in_place(self) -> None:
        """Make the first input the output too, if their shapes are the same."""
        first = self.inputs[0]
        if first and self.has_shapes and first.shape == self.outputs[0].shape:
            self.outputs = self.kernel.outputs = [first]

    def execute(self, inputs: Sequence[Array | None]) -> list[Array]:
        """The kernel's results, checked against what `configure` promised."""
        check_time()
        if self.has_shapes and not any(x.size for x in self.outputs) and not self.touches_state:
            return [np.empty(output.shape, output.type.dtype) for output in self.outputs]
        try:
            results = self._phases.execute(*inputs)
        except Exception as error:
            raise self._located(error, saw_values=not self.is_foldable) from _cause(error)
        try:
            if not isinstance(results, list | tuple):
                results = [] if results is None else [results]
            self._check_count(len(results))
            return list(map(self._checked_result, results, self.outputs))
        except Exception as error:
            raise self._located(error) from _cause(error)

    def prepared_weights(self) -> Array | None:
        """The weights that `execute` would prepare and keep. Made now, they can be counted."""
        from lucilite.kernels.bases.weighted import WeightedKernel

        kernel = self.kernel
        # A user's subclass may never prepare the weights, or configure what that needs.
        if not (isinstance(kernel, WeightedKernel) and is_builtin_kernel(type(kernel))):
            return None
        try:
            return kernel.constant_weights if kernel.output.size else None
        except Exception as error:
            raise self._located(error) from _cause(error)

    def lower(self) -> Sequence[Primitive]:
        """Primitives with the operator's meaning. NotLowerableError says why there are none."""
        from lucilite.kernels.primitives import Guard

        if any(output.is_variable for output in self.outputs):
            raise NotLowerableError("an output is a variable tensor")
        if not all(output.size for output in self.outputs):
            raise NotLowerableError("an output is empty")
        if _would_bypass_users_code(type(self.kernel)):
            raise NotLowerableError("the `lower` that it inherits would not run the user's code")
        try:
            return [
                self._located_guard(x) if isinstance(x, Guard) else x
                for x in self._phases.lower(*self.inputs)
            ]
        except NotLowerableError:
            raise
        except Exception as error:
            raise self._located(error) from _cause(error)

    def _located_guard(self, guard: Guard) -> Guard:
        otherwise = partial(self._handle_guard, guard)
        return replace(guard, otherwise=otherwise, operator=guard.operator or str(self))

    def _handle_guard(self, guard: Guard, *arrays: Array) -> None:
        try:
            guard.otherwise(*arrays)
        except Exception as error:
            raise self._located(error, saw_values=True) from _cause(error)

    def _set_shapes(self, shapes: Any) -> None:
        if not isinstance(shapes, list) or any(np.isscalar(item) for item in shapes):
            shapes = [shapes]
        self._check_count(len(shapes))
        # The kernel has an operand of its own where it sees float32 in place of float16.
        for output, own, given in zip(self.outputs, self.kernel.outputs, shapes, strict=True):
            shape: Shape = tuple(map(python_operator.index, given))
            if min(shape, default=0) < 0:
                raise KernelError(f"output {output.name!r} would have shape {list(shape)}")
            self.kernel.context.limits.check_tensor(output.name, shape, output.type)
            if output.is_variable:
                output.require_shape(shape, "variable")
            output.shape = own.shape = shape
        self.has_shapes = True

    def _check_count(self, count: int) -> None:
        if count != len(self.outputs):
            raise KernelError(f"it has {len(self.outputs)} outputs; its kernel gives {count}")

    def _checked_result(self, result: Any, output: Operand) -> Array:
        dtype = output.type.dtype
        array = np.asarray(result, dtype if dtype.hasobject else None)
        if self.kernel.types is None and np.can_cast(array.dtype, dtype, "same_kind"):
            array = array.astype(dtype, copy=False)
        is_shape_known = self.has_shapes or output.is_variable
        if array.dtype != dtype or (is_shape_known and array.shape != output.shape):
            raise KernelError(f"its kernel gave {array.dtype}{list(array.shape)} for {output}")
        return array

    def _located(self, error: Exception, saw_values: bool = False) -> LuciliteError:
        """The kernel's error with this operator's place. `saw_values`: it arose at run time."""
        fields: dict[str, Any] = {"depends_on_values": saw_values and _cause(error) is None}
        if isinstance(error, OperatorError):  # From a subgraph, which has located it already.
            fields["depends_on_values"] |= error.depends_on_values
            fields |= {x: getattr(error, x) for x in ("reason", "subgraph", "operator", "tensor")}
            return OperatorError(str(error), **fields)
        if isinstance(error, LuciliteError):
            why, fields["tensor"] = str(error), error.tensor
        elif isinstance(error, MemoryError):
            why = f"there is not enough memory: {error}"
        else:
            why = f"its kernel failed with {type(error).__name__}: {error}"
        fields |= {"reason": why.partition("\n")[0], **self.place._asdict()}
        if isinstance(error, LimitError):
            return LimitError(f"{self}: {why}", **fields)
        inputs = ", ".join(str(operand or "absent") for operand in self.inputs)
        outputs = ", ".join(f"{operand.name!r} {operand.type}" for operand in self.outputs)
        return OperatorError(f"{self}: {why}\n  inputs: {inputs}\n  outputs: {outputs}", **fields)


def _would_bypass_users_code(kernel_class: type[Kernel]) -> bool:
    """Whether the `lower` that a user's kernel inherits would ignore its `execute`."""
    if is_builtin_kernel(kernel_class):
        return False
    from lucilite.kernels.bases.elementwise import ElementwiseKernel
    from lucilite.kernels.bases.tracing import TracedKernel

    owner = next(each for each in kernel_class.__mro__ if "lower" in vars(each))
    if owner in (Kernel, ElementwiseKernel, TracedKernel):
        return False
    return any(is_builtin_kernel(each) and issubclass(each, owner) for each in kernel_class.__mro__)


def _cause(error: Exception) -> BaseException | None:
    """The message says all there is about a refusal. A bug in a kernel keeps its traceback."""
    return error.__cause__ if isinstance(error, LuciliteError) else error
