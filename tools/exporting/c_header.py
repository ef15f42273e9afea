"""Write the C header of an exported model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lucilite.kernels.memory import ALIGNMENT
from lucilite.tools.exporting.interface import ExportedTensor, ModelInterface
from lucilite.tools.outputs.c_text import c_string, c_type

_MAX_NAME_LENGTH = 500  # C99 promises only strings of 4,095 bytes.
_SELF_TEST = """
/* Run a stored input, and return 0 if the outputs are right, or -1 - i if output i is wrong.
 * A positive result is that of {name}_run. It overwrites the inputs, and resets the arena. */
int {name}_self_test(void *arena);
"""


def c_header(interface: ModelInterface) -> bytes:
    prefix = interface.name.upper()
    sides = ("INPUT", interface.inputs), ("OUTPUT", interface.outputs)
    groups = [[f"#define {prefix}_{side}_COUNT {len(tensors)}" for side, tensors in sides]]
    for side, tensors in sides:
        groups += [list(_macros(f"{prefix}_{side}_{i}", x)) for i, x in enumerate(tensors)]
    return interface.filled(
        "header.h.in",
        NAME=prefix,
        alignment=ALIGNMENT,
        tensors="\n\n".join(map("\n".join, groups)),
        checks=_statuses(interface.guards),
        self_test=interface.for_self_test(_SELF_TEST),
    )


def _macros(prefix: str, tensor: ExportedTensor) -> Iterator[str]:
    is_plain = str(tensor.type) == tensor.storage
    macros = {
        "NAME": c_string(tensor.name[:_MAX_NAME_LENGTH]),
        "SIZE": tensor.nbytes,
        "TYPE": c_type(tensor.storage) + ("" if is_plain else f" /* {tensor.type} */"),
        "RANK": len(tensor.shape),
        "SHAPE": _literal([*tensor.shape] or [1]),  # C has no empty initializer.
        **{key.upper(): _literal(value) for key, value in tensor.scaling().items()},
    }
    return (f"#define {prefix}_{key} {value}" for key, value in macros.items())


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_literal, value)) + "}"
    text = f"{np.float32(value)!s}f" if isinstance(value, float) else str(value)
    return f"({text})" if value < 0 else text


def _statuses(checks: Sequence[str]) -> str:
    first = "Another result says which operator refused a value, such as an index out of range:"
    listed = (f"  {status}: {operator}" for status, operator in enumerate(checks, 1))
    return "\n * ".join(["", first, *listed]) if checks else ""
