"""Operators that run other subgraphs."""

from collections.abc import Sequence
from dataclasses import dataclass

from lucilite.kernels.base import Kernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BOOL, INT32, MOVABLE, RESOURCE
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Shape


class ControlFlow(Kernel):
    """Has no state of its own, but the subgraphs that it runs may."""

    is_pure = False
    outputs_are_free = True

    def require_subgraph(
        self, index: int, takes: Sequence[ElementType], gives: Sequence[ElementType]
    ) -> None:
        graph = self.context.check(index)
        sides = (("takes", graph.inputs, takes), ("gives", graph.outputs, gives))
        for verb, tensors, wanted in sides:
            actual = [graph.tensors[tensor].type for tensor in tensors]
            if actual != list(wanted):
                raise KernelError(
                    f"subgraph {index} {verb} ({_listed(actual)}); the operator needs one "
                    f"that {verb} ({_listed(wanted)})"
                )


class Branching(ControlFlow):
    """Runs the subgraph that the first input selects, on the other inputs."""

    def branches(self) -> Sequence[int]:
        raise NotImplementedError

    def check_types(self) -> None:
        super().check_types()
        if not self.branches():
            raise KernelError("it has no branch")
        for branch in self.branches():
            self.require_subgraph(branch, _types(self.inputs[1:]), _types(self.outputs))

    def configure(self, selector: Operand, *arguments: Operand) -> list[Shape] | None:
        if selector.size != 1:
            raise KernelError(f"the selector {selector} must have one element")
        shapes = [argument.shape for argument in arguments]
        try:
            first, *others = (self.context.output_shapes(i, shapes) for i in self.branches())
        except LuciliteError:  # A branch that cannot take these shapes may never be chosen.
            return None
        return first if all(other == first for other in others) else None


@dataclass(frozen=True)
class IfOptions:
    then_subgraph_index: int
    else_subgraph_index: int


@register("IF")
class If(Branching):
    types = (BOOL,)
    differences = ("A branch that cannot take the inputs' shapes fails only if it is chosen.",)
    options: IfOptions

    def branches(self) -> Sequence[int]:
        return self.options.then_subgraph_index, self.options.else_subgraph_index

    def execute(self, condition: Array, *arguments: Array) -> list[Array]:
        return self.context.call(self.branches()[0 if condition.item() else 1], arguments)


@dataclass(frozen=True)
class CaseOptions:
    branch_subgraph_indices: tuple[int, ...]


@register("STABLEHLO_CASE")
class Case(Branching):
    types = (INT32,)
    differences = If.differences
    options: CaseOptions

    def branches(self) -> Sequence[int]:
        return self.options.branch_subgraph_indices

    def execute(self, index: Array, *arguments: Array) -> list[Array]:
        branches, chosen = self.branches(), index.item()
        return self.context.call(branches[chosen if 0 <= chosen < len(branches) else -1], arguments)


@dataclass(frozen=True)
class WhileOptions:
    cond_subgraph_index: int
    body_subgraph_index: int


@register("WHILE")
class While(ControlFlow):
    types = (*MOVABLE, RESOURCE)
    options: WhileOptions

    def check_types(self) -> None:
        super().check_types()
        carried = _types(self.inputs)
        if _types(self.outputs) != carried:
            raise KernelError(f"its outputs must have its inputs' types, ({_listed(carried)})")
        self.require_subgraph(self.options.cond_subgraph_index, carried, [BOOL])
        self.require_subgraph(self.options.body_subgraph_index, carried, carried)

    def configure(self, *carried: Operand) -> list[Shape] | None:
        shapes = [operand.shape for operand in carried]
        after_one_pass = self.context.output_shapes(self.options.body_subgraph_index, shapes)
        return shapes if after_one_pass == shapes else None

    def execute(self, *initial: Array) -> list[Array]:
        carried = list(initial)
        while self._goes_on(carried):
            carried = self.context.call(self.options.body_subgraph_index, carried)
        return carried

    def _goes_on(self, carried: Sequence[Array]) -> bool:
        (condition,) = self.context.call(self.options.cond_subgraph_index, carried)
        if condition.size != 1:
            raise KernelError(f"its condition has shape {list(condition.shape)}, not one element")
        return bool(condition)


@dataclass(frozen=True)
class CompositeOptions:
    decomposition_subgraph_index: int


@register("STABLEHLO_COMPOSITE")
class Composite(ControlFlow):
    """A named operation, which comes with a subgraph that defines it."""

    types = (*MOVABLE, RESOURCE)
    options: CompositeOptions

    def check_types(self) -> None:
        super().check_types()
        definition = self.options.decomposition_subgraph_index
        self.require_subgraph(definition, _types(self.inputs), _types(self.outputs))

    def configure(self, *arguments: Operand) -> list[Shape] | None:
        shapes = [argument.shape for argument in arguments]
        return self.context.output_shapes(self.options.decomposition_subgraph_index, shapes)

    def execute(self, *arguments: Array) -> list[Array]:
        return self.context.call(self.options.decomposition_subgraph_index, arguments)


@dataclass(frozen=True)
class CallOnceOptions:
    init_subgraph_index: int


@register("CALL_ONCE")
class CallOnce(Kernel):
    """Runs a subgraph that sets up variables and tables, unless any operator has done so."""

    types = ()
    is_pure = False
    options: CallOnceOptions

    def output_types(self) -> list[ElementType]:
        return []

    def check_types(self) -> None:
        super().check_types()
        graph = self.context.check(self.options.init_subgraph_index)
        if graph.inputs or graph.outputs:
            raise KernelError("the subgraph that it calls must have no inputs and no outputs")

    def configure(self) -> list[Shape]:
        return []

    def execute(self) -> None:
        done = ("CALL_ONCE", self.options.init_subgraph_index)
        if done not in self.context.resources:
            self.context.call(self.options.init_subgraph_index, [])
            self.context.resources[done] = True


def _types(operands: Sequence[Operand | None]) -> list[ElementType]:
    return [operand.type for operand in operands if operand]


def _listed(types: Sequence[ElementType]) -> str:
    return ", ".join(map(str, types))
