"""Operators that run other subgraphs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.loops import at_most_once, carrying
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError, NotLowerableError
from lucilite.kernels.lists.storage import assignment, at_shape, is_open
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Assign, Copy, Guard, Loop, Primitive
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import BOOL, INT32, MOVABLE, RESOURCE, VARIANT
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Shape


class ControlFlow(Kernel):
    """Has no state of its own, but the subgraphs that it runs may."""

    is_pure = False
    outputs_are_free = True
    takes_lists = True
    blockwise_inputs = None  # The subgraph's own operators check their operands.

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

    def selects(self, selector: Array, position: int) -> Any:
        """Whether the branch at this position is the one to run."""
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

    def execute(self, selector: Array, *arguments: Array) -> list[Array]:
        chosen = (branch for at, branch in enumerate(self.branches()) if self.selects(selector, at))
        return self.context.call(next(chosen), arguments)

    def lower(self, selector: Operand, *arguments: Operand) -> list[Primitive]:
        steps: list[Primitive] = []
        for position, branch in enumerate(self.branches()):
            body, results = self.context.inline(branch, arguments)
            trace = Trace()
            condition = trace.operand(self.selects(trace.array(selector), position))
            body += map(Assign, results, self.outputs)
            steps += [*trace.primitives, *at_most_once(condition, body)]
        return steps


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

    def selects(self, selector: Array, position: int) -> Any:
        return ~selector if position else selector


@dataclass(frozen=True)
class CaseOptions:
    branch_subgraph_indices: tuple[int, ...]


@register("STABLEHLO_CASE")
class StablehloCase(Branching):
    types = (INT32,)
    differences = If.differences
    options: CaseOptions

    def branches(self) -> Sequence[int]:
        return self.options.branch_subgraph_indices

    def selects(self, selector: Array, position: int) -> Any:
        is_last = position == len(self.branches()) - 1
        return (selector < 0) | (selector >= position) if is_last else selector == position


@dataclass(frozen=True)
class WhileOptions:
    cond_subgraph_index: int
    body_subgraph_index: int


@register("WHILE")
class While(ControlFlow):
    types = (*MOVABLE, RESOURCE, VARIANT)
    differences = (
        "A body that sets a row through two SLICEs and a CONCATENATION refuses a row of -1, "
        "where LiteRT makes the array longer.",
    )
    options: WhileOptions

    def check_types(self) -> None:
        super().check_types()
        carried = _types(self.inputs)
        if _types(self.outputs) != carried:
            raise KernelError(f"its outputs must have its inputs' types, ({_listed(carried)})")
        for initial, final in zip(self.inputs, self.outputs, strict=True):
            if initial and initial.type is not final.type:
                raise KernelError(f"its body turns {initial} into {final}")
        self.require_subgraph(self.options.cond_subgraph_index, carried, [BOOL])
        self.require_subgraph(self.options.body_subgraph_index, carried, carried)

    def configure(self, *carried: Operand) -> list[Shape] | None:
        body, shapes = self.options.body_subgraph_index, [operand.shape for operand in carried]
        after = self.context.output_shapes(body, shapes)
        if after and any(map(is_open, carried)):  # Such a list takes its shape from the body.
            pairs = zip(carried, after, strict=True)
            shapes = [new if is_open(x) and new[0] == x.shape[0] else x.shape for x, new in pairs]
            after = self.context.output_shapes(body, shapes)
        self.shapes = shapes if after == shapes else None
        return self.shapes

    def execute(self, *initial: Array) -> list[Array]:
        carried = list(map(at_shape, initial, self.shapes)) if self.shapes else initial
        return self.context.repeat(self.options.body_subgraph_index, carried, self._condition_holds)

    def lower(self, *initial: Operand) -> list[Primitive]:
        graph = self.context.check(self.options.body_subgraph_index)
        carried, variables = list(initial), []
        for at, (x, final) in enumerate(zip(initial, self.outputs, strict=True)):
            if graph.inputs[at] != graph.outputs[at]:
                carried[at] = replace(x, shape=final.shape, value=None, is_variable=False)
                variables.append(carried[at])
        test, (condition,) = self.context.inline(self.options.cond_subgraph_index, carried)
        body, results = self.context.inline(self.options.body_subgraph_index, carried, variables)
        if condition.size != 1:
            raise NotLowerableError("its condition does not have one element")
        return [
            *(
                assignment(x, start)
                for x, start in zip(initial, carried, strict=True)
                if x is not start
            ),
            Loop(test, condition, carrying(body, results, carried)),
            *map(Copy.whole, carried, self.outputs),
        ]

    def _condition_holds(self, carried: Sequence[Array]) -> bool:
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

    types = (*MOVABLE, RESOURCE, VARIANT)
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

    def lower(self, *arguments: Operand) -> list[Primitive]:
        steps, results = self.context.inline(self.options.decomposition_subgraph_index, arguments)
        return [*steps, *map(Copy.whole, results, self.outputs)]


@dataclass(frozen=True)
class CallOnceOptions:
    init_subgraph_index: int


@register("CALL_ONCE")
class CallOnce(Kernel):
    """Runs a subgraph that sets up variables and tables, unless it has already run."""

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
        if self._done not in self.context.resources:
            self.context.call(self.options.init_subgraph_index, [])
            self.context.resources[self._done] = True

    def lower(self) -> list[Primitive]:
        return [Guard(self.context.resources.pin(self._done, BOOL, ()).is_set, self.execute)]

    @property
    def _done(self) -> Hashable:
        return "CALL_ONCE", self.options.init_subgraph_index


def _types(operands: Sequence[Operand | None]) -> list[ElementType]:
    return [operand.file_type for operand in operands if operand]


def _listed(types: Sequence[ElementType]) -> str:
    return ", ".join(map(str, types))
