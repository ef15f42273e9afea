"""The plans that start at one position of a subgraph, and the frames that no call is using."""

import random
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from lucilite.interpreter.frame import Frame
from lucilite.interpreter.plan import Plan

_RECENT_PLANS = 32
_IDLE_BYTES = 2**28
_LOOP_BYTES = 2**24
_NODE_BYTES = 2**13  # About what a node's kernel, operands and step take.


@dataclass
class Prepared:
    plan: Plan
    idle_frames: list[Frame] = field(default_factory=list)


class PlanCache:
    """Keeps the plans that were used last."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Prepared] = OrderedDict()

    def get(self, key: Hashable, make_plan: Callable[[], Plan]) -> Prepared:
        if key not in self._entries:
            plan = make_plan()
            self._make_room(plan)
            self._release_frames()
            self._entries[key] = Prepared(plan)
        self._entries.move_to_end(key)
        return self._entries[key]

    def _make_room(self, plan: Plan) -> None:
        if len(self._entries) >= _RECENT_PLANS:
            self._entries.popitem(last=False)

    def _release_frames(self) -> None:
        held = 0
        for prepared in reversed(self._entries.values()):
            held += len(prepared.idle_frames) * prepared.plan.arena_bytes
            if held > _IDLE_BYTES:
                prepared.idle_frames.clear()


class LoopPlanCache(PlanCache):
    """For a subgraph that a loop may call with other shapes in each pass.

    It keeps more plans while they are small, and then drops them at random: the oldest is just
    the one that the loop will need first when it starts again.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bytes = 0
        self._chance = random.Random(0)

    def _make_room(self, plan: Plan) -> None:
        self._bytes += _weight(plan)
        while self._bytes > _LOOP_BYTES and len(self._entries) >= _RECENT_PLANS:
            dropped = self._entries.pop(self._chance.choice(list(self._entries)))
            self._bytes -= _weight(dropped.plan)


def _weight(plan: Plan) -> int:
    nodes = [node for step in plan.steps for node in step.nodes]
    return _NODE_BYTES + sum(_NODE_BYTES + node.kept_bytes for node in nodes)
