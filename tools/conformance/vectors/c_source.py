"""Write cases as C arrays. Text enters the source only through `c_string`, which escapes it."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from lucilite.kernels.numerics.narrow_floats import NARROW_FLOATS
from lucilite.kernels.type_groups import BOOL, STRING
from lucilite.models.element_type import Array, ElementType
from lucilite.tools.conformance.vectors.description import CaseDescription, TensorDescription
from lucilite.tools.conformance.vectors.rescaling import CaseRescaling
from lucilite.tools.oracle.matching import OPERATOR_TOLERANCE
from lucilite.tools.outputs.c_text import c_string, c_type

TYPES_FILE = "lucilite_case.h"
_NUMBERS_IN_A_LINE = 12
_SMALLEST_SHARED_BYTES = 1024
# A new field in LuciliteCase would make compilers warn about the cases of earlier exports.
_STEPS_OPTION = "lucilite_tolerance_steps"

# By the digest of its content: the name of an array, and the folder of the case that defines it.
SharedArrays = dict[bytes, tuple[str, str]]


def types_header(version: int) -> str:
    template = Template(resources.files(__package__).joinpath(TYPES_FILE).read_text("utf-8"))
    types = ",\n".join(f"  LUCILITE_{each.name} = {each.value}" for each in ElementType)
    return template.substitute(version=version, tolerance=OPERATOR_TOLERANCE, types=types)


def list_header(operator: str, folders: Sequence[str]) -> str:
    """For `OPERATOR/cases.h`: `operator_cases`, an array of pointers that ends in NULL."""
    includes = [f'#include "../{folder}/case.h"' for folder in folders]
    cases = _braced([*(f"&{_identifier(folder)}" for folder in folders), "NULL"])
    name = f"{_identifier(operator)}_cases"
    return _guarded(name, [*includes, f"static const LuciliteCase *const {name}[] = {cases};"])


def case_header(
    entry: Mapping[str, Any],
    case: CaseDescription,
    rescaling: CaseRescaling,
    model: bytes,
    shared: SharedArrays | None = None,
) -> str:
    """For a case's `case.h`: a LuciliteCase that is named after its folder."""
    name = _identifier(entry["folder"])
    source = _Definitions(entry["folder"], {} if shared is None else shared)
    steps = entry.get("tolerance_steps")
    options = case.options | ({_STEPS_OPTION: min(steps, 2**32 - 1)} if steps else {})
    fields = [
        c_string(entry["name"]),
        *map(int, (entry["must_be_refused"], entry["is_beyond_litert"], case.is_whole_model)),
        entry["calls"],
        *source.table("inputs", "LuciliteTensor", map(source.tensor, case.inputs)),
        *source.table("outputs", "LuciliteTensor", map(source.tensor, case.outputs)),
        *source.table("options", "LuciliteOption", map(source.option, options.items())),
        *source.table("rescales", "LuciliteRescale", source.rescales(rescaling)),
        *rescaling.bounds,
        len(model),
        source.numbers("model", np.frombuffer(model, np.uint8), "LUCILITE_ALIGNED "),
    ]
    definition = f"static const LuciliteCase {name} = {_braced(fields)};"
    includes = (f'#include "../../{file}"' for file in (TYPES_FILE, *source.included))
    return _guarded(name, [*includes, *source.lines, definition])


class _Definitions:
    """Collects the arrays that a case points to. Each method returns a C initializer."""

    def __init__(self, folder: str, shared: SharedArrays) -> None:
        self._folder, self._shared = folder, shared
        self.included: dict[str, None] = {}  # The files of the cases whose arrays it uses.
        self.lines: list[str] = []

    def tensor(self, described: TensorDescription | None) -> str:
        if described is None:
            return "{LUCILITE_ABSENT, LUCILITE_FLOAT32, 0, NULL, 0, 0, NULL, 0, 0, NULL, NULL}"
        about, element_type = described.as_dict(), described.tensor.type
        is_string = element_type is STRING
        return _record(
            f"LUCILITE_{described.role.upper()}",
            f"LUCILITE_{element_type.name}",
            len(about["shape"]),
            self.numbers("shape", np.array(about["shape"], np.int32)),
            math.prod(about["shape"]),
            "sizeof(LuciliteString)" if is_string else element_type.dtype.itemsize,
            self._data(described.values, element_type),
            len(about["scales"]),
            about["axis"],
            self.numbers("scales", np.array(about["scales"], np.float32)),
            self.numbers("zero_points", np.array(about["zero_points"], np.int32)),
        )

    def option(self, named: tuple[str, Any]) -> str:
        name, value = named
        if isinstance(value, str):
            return _record(c_string(name), c_string(value), 0, "NULL")
        numbers = np.array(value, np.float64).ravel()
        return _record(c_string(name), "NULL", numbers.size, self.numbers("option", numbers))

    def rescales(self, rescaling: CaseRescaling) -> Iterable[str]:
        for name, each in rescaling.multipliers.items():
            arrays = (
                self.numbers("multipliers", each.mantissa),
                self.numbers("shifts", each.exponent),
            )
            yield _record(c_string(name), each.mantissa.size, *arrays)

    def table(self, label: str, element: str, rows: Iterable[str]) -> tuple[int, str]:
        """Define an array of records, and return its length and its name."""
        listed = list(rows)
        return len(listed), self._array(label, element, listed)

    def numbers(self, label: str, values: Array, attribute: str = "") -> str:
        suffix = {"float32": "f", "uint64": "u"}.get(values.dtype.name, "")
        element, flat = attribute + c_type(values.dtype.name), values.ravel()
        digest = hashlib.sha256(element.encode() + flat.tobytes()).digest()
        if digest in self._shared:
            name, folder = self._shared[digest]
            self.included |= {f"{folder}/case.h": None} if folder != self._folder else {}
            return name
        starts = range(0, flat.size, _NUMBERS_IN_A_LINE)
        name = self._array(
            label, element, [_row(flat[at : at + _NUMBERS_IN_A_LINE], suffix) for at in starts]
        )
        if flat.nbytes >= _SMALLEST_SHARED_BYTES:
            self._shared[digest] = name, self._folder
        return name

    def _data(self, calls: Sequence[Array], element_type: ElementType) -> str:
        if not calls:
            return "NULL"
        flat = np.concatenate([values.ravel() for values in calls])
        if element_type is STRING:
            strings = [_record(len(each), c_string(each)) for each in flat.tolist()]
            return self.table("data", "LuciliteString", strings)[1]
        if element_type in (BOOL, *NARROW_FLOATS):
            return self.numbers("data", flat.view(f"u{flat.itemsize}"))
        return self.numbers("data", flat.view(flat.real.dtype))

    def _array(self, label: str, element: str, rows: Sequence[str]) -> str:
        if not rows:  # C has no empty arrays.
            return "NULL"
        name = f"{_identifier(self._folder)}_{len(self.lines)}_{label}"
        self.lines.append(f"static const {element} {name}[] = {_braced(rows)};")
        return name


def _row(values: Array, suffix: str) -> str:
    if values.dtype.kind in "iu" and values.itemsize < 8:  # Much faster, for millions of weights.
        return str(values.tolist())[1:-1]
    return ", ".join(_number(each, suffix) for each in values)


def _number(value: np.generic, suffix: str) -> str:
    """NumPy prints the fewest digits that parse back to the same value."""
    text = str(value)
    macros = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY", str(-(2**63)): "INT64_MIN"}
    return macros.get(text, text + suffix)


def _identifier(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "_", text.lower())


def _record(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def _braced(rows: Sequence[object]) -> str:
    return "{\n  " + ",\n  ".join(map(str, rows)) + "\n}"


def _guarded(name: str, lines: Sequence[str]) -> str:
    guard = f"LUCILITE_{name.upper()}_H"
    return "\n".join([f"#ifndef {guard}", f"#define {guard}", *lines, "#endif", ""])
