"""Check an operator's inputs and options against the annotations of its kernel."""

import dataclasses
import inspect
import typing
from collections.abc import Container, Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal

from lucilite.kernels.errors import KernelError
from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.graph import Operator


def check_arity(kernel_class: Any, inputs: Sequence[object]) -> None:
    """Check the number of inputs, and that no required input is absent."""
    parameters, rest = _parameters(kernel_class)
    required = sum(parameter.default is parameter.empty for parameter in parameters)
    if len(inputs) < required or (rest is None and len(inputs) > len(parameters)):
        names = ", ".join(parameter.name for parameter in parameters)
        raise KernelError(f"it has {len(inputs)} inputs; it takes {names}{', ...' if rest else ''}")
    for position, given in enumerate(inputs):
        parameter = parameters[position] if position < len(parameters) else rest
        if given is None and parameter is not None and not _may_be_absent(parameter):
            raise KernelError(f"input {position} ({parameter.name}) is absent, but it is required")


def fill_options(kernel_class: Any, operator: Operator) -> Any:
    """The kernel's options dataclass, filled from the operator; a plain dict if it has none."""
    declared = _options_class(kernel_class)
    if declared is None:
        return _given_options(operator, names=None)
    given = _given_options(operator, _option_fields(declared))
    values = {}
    for name, (hint, is_required) in _option_fields(declared).items():
        if name in given:
            values[name] = _checked(name, given[name], hint)
        elif is_required:
            raise KernelError(f"its option {name} is missing")
    return declared(**values)


@cache
def _parameters(kernel_class: Any) -> tuple[list[inspect.Parameter], inspect.Parameter | None]:
    parameters = list(inspect.signature(kernel_class.configure).parameters.values())[1:]
    rest = next((each for each in parameters if each.kind is each.VAR_POSITIONAL), None)
    return [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD], rest


def _may_be_absent(parameter: inspect.Parameter) -> bool:
    hint = parameter.annotation
    return parameter.default is None or hint is Any or NoneType in typing.get_args(hint)


@cache
def _options_class(kernel_class: Any) -> Any:
    for ancestor in kernel_class.__mro__:
        if "options" in inspect.get_annotations(ancestor):
            hint = inspect.get_annotations(ancestor, eval_str=True)["options"]
            return hint if dataclasses.is_dataclass(hint) else None
    return None


@cache
def _option_fields(declared: Any) -> dict[str, tuple[Any, bool]]:
    hints, missing = typing.get_type_hints(declared), dataclasses.MISSING
    return {
        field.name: (hints[field.name], field.default is field.default_factory is missing)
        for field in dataclasses.fields(declared)
    }


def _given_options(operator: Operator, names: Container[str] | None) -> dict[str, Any]:
    if not operator.is_custom or not operator.custom_options:
        return dict(operator.options)
    options = read_custom_options(operator.custom_options, names)
    if options is None and names is not None:
        raise KernelError("its custom options are not a FlexBuffer map")
    return options or {}


def _checked(name: str, value: Any, hint: Any) -> Any:
    if typing.get_origin(hint) is Literal and value not in typing.get_args(hint):
        accepted = ", ".join(map(str, typing.get_args(hint)))
        raise KernelError(f"option {name} is {value!r}; accepted: {accepted}")
    if hint in (int, float, bool):
        if not isinstance(value, int | float) or (hint is int and value % 1):
            raise KernelError(f"option {name} is {value!r}; it must be of type {hint.__name__}")
        return hint(value)
    if hint is bytes and isinstance(value, tuple):  # The graph keeps any vector as a tuple.
        return bytes(value)
    return value
