"""LiteRT's ways of choosing native kernels. Here `backend=` makes that choice."""

import enum
from collections.abc import Mapping
from typing import Any

from lucilite.interpreter.errors import DelegateError

NO_DELEGATES = (
    "lucilite has no delegates. Leave them out, and choose what runs the model with "
    'Interpreter(..., backend=); the default, "auto", is the fastest that is installed'
)


class OpResolverType(enum.Enum):
    """Every value gives the results of BUILTIN_REF."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Delegate:
    def __init__(self, library: str, options: Mapping[str, Any] | None = None) -> None:
        raise DelegateError(f"cannot load {library}: {NO_DELEGATES}")


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> Delegate:
    """Fails as a missing library does, so that a script's fallback to the CPU is taken."""
    return Delegate(library, options)


def is_resolver_type(value: object) -> bool:
    """Ours, or LiteRT's own, which a script that runs both may pass."""
    return isinstance(value, enum.Enum) and value.name in OpResolverType.__members__
