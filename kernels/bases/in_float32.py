"""Run a float32 kernel on float16 operands: widen its inputs, and round its results once."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.constants.derived import derived, derived_while_used, share_results
from lucilite.kernels.operand import Operand
from lucilite.kernels.type_groups import FLOAT16, FLOAT32
from lucilite.models.element_type import Array

if TYPE_CHECKING:
    from lucilite.kernels.primitives import Primitive


class InFloat32:
    """Wraps a kernel, which sees a float32 operand in place of each float16 one."""

    def __init__(
        self,
        make_kernel: Callable[[Sequence[Operand | None], Sequence[Operand]], Kernel],
        inputs: Sequence[Operand | None],
        outputs: Sequence[Operand],
    ) -> None:
        halves = (x for x in (*inputs, *outputs) if x and x.type is FLOAT16)
        self._wide = {x: replace(x, type=FLOAT32, value=None, is_variable=False) for x in halves}
        self._outputs = outputs
        self.kernel = make_kernel(
            [x and self._wide.get(x, x) for x in inputs], [self._wide.get(x, x) for x in outputs]
        )

    def configure(self, *_: Operand | None) -> Any:
        for half, wide in self._wide.items():
            if half.value is not None:
                wide.value = derived_while_used(half.value, _widened_constant)
        return self.kernel.configure(*self.kernel.inputs)

    def execute(self, *inputs: Any) -> list[Array]:
        results = self.kernel.execute(*map(_widened, inputs, self.kernel.inputs))
        pairs = zip(results if isinstance(results, list) else [results], self._outputs, strict=True)
        return [x.astype(np.float16) if output in self._wide else x for x, output in pairs]

    def lower(self, *inputs: Operand | None) -> list["Primitive"]:
        """Fusion later moves most of these conversions into the epilogues of their producers."""
        halves = (x for x in dict.fromkeys(inputs) if x and x in self._wide and x.value is None)
        return [
            *(_conversion(x, self._wide[x]) for x in halves),
            *self.kernel.lower(*self.kernel.inputs),
            *(_conversion(self._wide[x], x) for x in self._outputs if x in self._wide),
        ]


def _conversion(source: Operand, target: Operand) -> "Primitive":
    from lucilite.kernels.primitives import Elementwise
    from lucilite.kernels.primitives.formula import Formula

    return Elementwise(target, Formula.trace(lambda x: x.astype(target.type.dtype), source))


def _widened(x: Array | None, operand: Operand | None) -> Array | None:
    if x is None or operand is None or x.dtype != np.float16:
        return x
    return x.astype(np.float32) if operand.value is None else operand.value


def _widened_constant(values: Array) -> Array:
    """The copy lasts only while in use. Its packed forms stay with `values`, for the next plan."""
    wide = values.astype(np.float32)
    share_results(wide, derived(values, _no_results_yet))
    return wide


def _no_results_yet(_: Array) -> dict[Hashable, Any]:
    return {}
