"""An operator's options and `inspect`'s findings in words, for the terminal and for the page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lucilite.models.format.custom_options import read_custom_options
from lucilite.models.graph import Operator

Data = dict[str, Any]

RUNTIMES = {"lucilite": "lucilite", "litert": "LiteRT", "micro": "TFLite Micro"}

_MAX_PLACES = 6
_MAX_VALUE_LENGTH = 24
_MAX_OPTION_BYTES = 1 << 14  # More than this is a compiled program, as for an accelerator.
# The schema has a separate option for each axis of these.
_PER_AXIS = re.compile(r"(stride|dilation|filter)_([dhw])(?:eight|idth|_factor)?")
_SHORT_NAMES = {
    "decomposition_subgraph_index": "subgraph",
    "cond_subgraph_index": "condition",
    "body_subgraph_index": "body",
    "filter": "window",
    "fused_activation_function": "activation",
}
_NEUTRAL = {"depth_multiplier": 1, "beta": 1, "quantized_bias_type": "FLOAT32"}
_LEFT_OUT = {"name", "composite_attributes", "composite_attributes_format", "pot_scale_int16"}
_STATE_NAMES = {
    "variable_tensor": "variable tensors",
    "resource_variable": "resource variables",
    "random_generator": "random generators",
    "operator": "custom operators",
    "unknown": "perhaps in unknown kernels",
}


def place(subgraph: int, index: int) -> str:
    return f"{subgraph}:{index}" if subgraph else str(index)


def places(operators: Sequence[Data]) -> str:
    named = [place(at["subgraph"], at["index"]) for at in operators]
    rest = f" and {len(named) - _MAX_PLACES} more" if len(named) > _MAX_PLACES else ""
    return ", ".join(named[:_MAX_PLACES]) + rest


def custom_options(operator: Operator) -> Data:
    """A custom operator's options, or a composite's attributes, if they are a FlexBuffer map."""
    content = operator.custom_options or bytes(operator.options.get("composite_attributes") or ())
    return (read_custom_options(content) if 0 < len(content) <= _MAX_OPTION_BYTES else None) or {}


def brief_options(options: Mapping[str, Any]) -> str:
    """Those that have an effect, such as `padding=SAME stride=2x2`. Sizes are height by width."""
    shown: dict[str, Any] = {}
    sizes: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in options.items():
        if per_axis := _PER_AXIS.fullmatch(name):
            sizes[per_axis[1]][per_axis[2]] = value
        elif not (name in _LEFT_OUT or _has_no_effect(name, value)):
            shown[name] = list(value) if isinstance(value, tuple) else value
    by_axis = {
        name: "x".join(str(axes[axis]) for axis in sorted(axes))
        for name, axes in sizes.items()
        if name == "filter" or any(size != 1 for size in axes.values())
    }
    pairs = (by_axis | shown).items()
    return " ".join(f"{_SHORT_NAMES.get(name, name)}={_brief(value)}" for name, value in pairs)


def _has_no_effect(name: str, value: Any) -> bool:
    if name in _NEUTRAL:
        return bool(value == _NEUTRAL[name])
    is_position = re.search("(axis|dimension|_dim|index)$", name) and type(value) is int
    return not (value or is_position) or value in ("NONE", "DEFAULT")


def _brief(value: Any) -> str:
    text = f"{value:g}" if isinstance(value, float) else str(value).replace(", ", ",")
    return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[: _MAX_VALUE_LENGTH - 3]}..."


def describe_state(summary: Data) -> str:
    operators: dict[str, dict[tuple[int, int], Data]] = defaultdict(dict)
    for each in summary["state"]:
        at = {"subgraph": each["subgraph"], "index": each["operator"]}
        operators[each["kind"]][each["subgraph"], each["operator"]] = at
    parts = [
        f"{_STATE_NAMES[kind]} (operator{'s' * (len(at) > 1)} {places([*at.values()])})"
        for kind, at in operators.items()
    ]
    if parts:
        return f"{'yes, in ' * bool(summary['has_state'])}{'; '.join(parts)}"
    inputs, outputs = (
        [(port["type"], port["shape"]) for port in summary[side]] for side in ("inputs", "outputs")
    )
    if len(inputs) > 1 and len(outputs) > 1 and any(form in inputs for form in outputs):
        return "none inside, but outputs that are shaped like inputs may be state to feed back"
    return "none"


def describe_support(support: Data) -> Iterator[str]:
    verbs = {"taken": "takes", "refused": "refuses", "unknown": "may or may not take"}
    count, products = (sum(support[x][key] for x in verbs) for key in ("count", "multiply_adds"))
    for status, verb in verbs.items():
        part = support[status]
        if part["count"] or status == "taken":
            line = f"The device {verb} {part['count']} of {count} operator{'s' * (count != 1)}"
            line += f" ({_percent(part['count'], count)})" if count else ""
            if products:
                line += f", with {_percent(part['multiply_adds'], products)} of the multiply-adds"
            yield f"{line}."


def _percent(part: int, whole: int) -> str:
    """Only all is 100%, and only nothing is 0%."""
    if part in (0, whole):
        return "100%" if part else "0%"
    return f"{min(max(part / whole, 0.001), 0.999):.1%}"
