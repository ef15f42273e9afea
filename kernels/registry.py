"""Which kernel serves which operator."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from lucilite.kernels import operators
from lucilite.kernels.base import Kernel
from lucilite.models import schema
from lucilite.models.graph import Operator

KernelClass = TypeVar("KernelClass", bound=type[Kernel])
Kernels = Mapping[str, type[Kernel]]

_ours: dict[str, type[Kernel]] = {}
_users: dict[str, type[Kernel]] = {}
_collected: ContextVar[dict[str, type[Kernel]]] = ContextVar("collected")


def register(*names: str) -> Callable[[KernelClass], KernelClass]:
    """Make the decorated class the kernel for these operators, in interpreters made from now on."""

    def add(kernel_class: KernelClass) -> KernelClass:
        require_kernel_class(kernel_class)
        is_ours = kernel_class.__module__.startswith(f"{operators.__name__}.")
        (_ours if is_ours else _collected.get(_users)).update(dict.fromkeys(names, kernel_class))
        return kernel_class

    return add


@contextmanager
def collecting_kernels() -> Iterator[Kernels]:
    """Meanwhile, `register` adds users' kernels to the mapping given, and to no interpreter."""
    collected: dict[str, type[Kernel]] = {}
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


def require_kernel_class(candidate: object) -> None:
    if not (isinstance(candidate, type) and issubclass(candidate, Kernel)):
        raise TypeError(f"{candidate!r} is not a subclass of lucilite.Kernel")


@cache
def builtin_kernels() -> Kernels:
    """Our own kernels. Every module of `operators` registers its own, so no list names them."""
    for module in pkgutil.iter_modules(operators.__path__):
        importlib.import_module(f"{operators.__name__}.{module.name}")
    return _ours


def registered_kernels() -> Kernels:
    return {**builtin_kernels(), **_users}


def registry_name(operator: Operator) -> str:
    """An operator's key. A custom one that has a builtin's name must not get its kernel."""
    shadows_builtin = operator.is_custom and schema.is_builtin(operator.name)
    return f"CUSTOM:{operator.name}" if shadows_builtin else operator.name
