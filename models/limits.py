"""How much a model may ask for."""

import math
import sys
from dataclasses import dataclass, fields
from numbers import Integral, Real

from lucilite.models.element_type import ElementType
from lucilite.models.errors import LimitError
from lucilite.models.graph import Model, Shape

# Beyond these, NumPy has no more axes to give a kernel, and Python no more stack.
_CEILINGS = {"rank": 32, "nesting": 48}
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Exceeding a limit raises `LimitError`, before the memory is allocated."""

    memory: int = min(8 * 2**30, sys.maxsize)  # In bytes. A 32-bit process has no larger array.
    rank: int = 16
    tensors: int = 1_000_000  # These three are counted over the whole model.
    operators: int = 500_000
    subgraphs: int = 50_000
    nesting: int = 32  # Of subgraphs that call each other.
    timeout: float | None = None  # In seconds, for each call.

    def __post_init__(self) -> None:
        for field in fields(self):
            value, ceiling = getattr(self, field.name), _CEILINGS.get(field.name, math.inf)
            if field.name == "timeout":
                wanted = "a positive number of seconds, or None"
                is_valid = value is None or (isinstance(value, Real) and float(value) > 0)
            else:
                wanted = "an integer from 0" + (f" to {ceiling}" if ceiling < math.inf else "")
                is_valid = isinstance(value, Integral) and 0 <= int(value) <= ceiling
            if not is_valid:
                raise LimitError(f"the limit on {field.name} is {value!r}; it must be {wanted}")

    def require(self, name: str, amount: int, what: str) -> None:
        """Raise if an amount exceeds the named limit. `what` precedes it, as in "its rank is"."""
        if amount > getattr(self, name):
            spell = spell_bytes if name == "memory" else "{:,}".format
            raise LimitError(
                f"{what} {spell(amount)}, which exceeds the limit of {spell(getattr(self, name))}; "
                f"to raise it, use Limits({name}=...) or --max-{name}"
            )

    def require_counts(self, subgraphs: int = 0, tensors: int = 0, operators: int = 0) -> None:
        for name, count in ("subgraphs", subgraphs), ("tensors", tensors), ("operators", operators):
            self.require(name, count, f"the number of {name} is")

    def check_tensor(self, name: str, shape: Shape, element_type: ElementType) -> None:
        size = tensor_bytes(shape, element_type)
        if len(shape) > self.rank or size > self.memory:
            self.require("rank", len(shape), f"the rank of {name!r} is")
            self.require("memory", size, f"{name!r} {element_type}{list(shape)} needs")

    def check(self, model: Model) -> None:
        """Check the counts of graph data, which may have been built and not loaded."""
        self.require_counts(
            subgraphs=len(model.subgraphs),
            tensors=sum(len(graph.tensors) for graph in model.subgraphs),
            operators=sum(len(graph.operators) for graph in model.subgraphs),
        )


def or_default(limits: Limits | None) -> Limits:
    if not isinstance(limits, Limits | None):
        raise TypeError(f"limits takes a lucilite.Limits, not {type(limits).__name__}")
    return limits or Limits()


def tensor_bytes(shape: Shape, element_type: ElementType) -> int:
    """An empty axis counts as one, because kernels still make tables along the others."""
    return math.prod(filter(None, shape)) * element_type.dtype.itemsize


def spell_bytes(count: int) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.4g} {_UNITS[power]}"
