"""Watch operators as they run."""

from dataclasses import dataclass

from lucilite.models.element_type import Array


@dataclass(frozen=True)
class OperatorEvent:
    """The arrays are read-only, and their memory is reused later: copy what you keep."""

    subgraph: int
    index: int
    name: str
    backend: str  # What runs the operator: a backend's name, or "folded".
    inputs: tuple[Array | None, ...]
    outputs: tuple[Array, ...]  # Empty before the operator has run.


class Observer:
    """Override either method, and pass an instance as `Interpreter(observers=[...])`."""

    def before(self, event: OperatorEvent) -> None:
        pass

    def after(self, event: OperatorEvent) -> None:
        pass
