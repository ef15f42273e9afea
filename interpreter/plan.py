"""A plan: how to run a stretch of a subgraph at one set of shapes. It holds no addresses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lucilite.interpreter.memory import Layout
from lucilite.interpreter.node import Node
from lucilite.kernels.backend import Program
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import Primitive
from lucilite.kernels.record import record, unique_record

FOLDED = "folded"
REFERENCE = "reference"


@record
class Step:
    """One folded or executed node, or a run of nodes that a backend compiled together."""

    backend: str
    nodes: Sequence[Node]
    primitives: Sequence[Primitive] = ()
    program: Program | None = None


class Placement(NamedTuple):
    """What runs an operator: a backend's name, or "folded" if its result is known beforehand."""

    operator: int
    name: str
    backend: str


@unique_record
class Plan:
    """Ends at the subgraph's end, or at an operator whose output shapes depend on data."""

    steps: Sequence[Step]
    operands: Mapping[int, Operand]  # By tensor: what came from earlier, and what is made here.
    imports: Sequence[int]  # Tensors to copy in beforehand.
    exports: Sequence[int]  # Tensors that hold their values afterwards.
    layout: Layout
    end: int  # A position in the schedule's order.
    deferred: Node | None  # The operator at `end`, which runs between this plan and the next.

    @property
    def scratch_bytes(self) -> int:
        return max((step.program.scratch_bytes for step in self.steps if step.program), default=0)

    @property
    def arena_bytes(self) -> int:
        return self.layout.size + self.scratch_bytes

    def placements(self) -> list[Placement]:
        nodes = [(node, step.backend) for step in self.steps for node in step.nodes]
        if self.deferred:
            nodes.append((self.deferred, REFERENCE))
        return [Placement(node.place.operator, node.operator.name, by) for node, by in nodes]
