"""The layout of the format's tables, learnt from the `tflite` package's generated code.

That code checks no offset, so it never sees a file. It is run against recorders instead, and the
fields that it reveals drive one checked reader and one writer for every table.
"""

import importlib.machinery
import importlib.util
import re
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from lucilite.models import metadata_schema, schema_additions
from lucilite.models.element_type import ElementType

IDENTIFIER = b"TFL3"
VERSION = 3

_ENUM_OF_FIELD = {
    "algorithm": "RngAlgorithm",
    "combiner": "CombinerType",
    "compare_type": "StablehloComparisonType",
    "comparison_direction": "StablehloComparisonDirection",
    "fused_activation_function": "ActivationFunctionType",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "padding": "Padding",
    "reduce_function": "ReduceWindowFunction",
    "type": "LSHProjectionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
}

# An operator's options table is named after it, but for these.
_SHARED_OPTIONS = {
    "Pool2DOptions": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "ReducerOptions": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "MaximumMinimumOptions": "MAXIMUM MINIMUM",
    "RandomOptions": "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "L2NormOptions": "L2_NORMALIZATION",
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
}

# An operator keeps its options in one of two unions: (the union, its field in the table).
OPTIONS_UNIONS = (("BuiltinOptions", "builtin_options"), ("BuiltinOptions2", "builtin_options2"))


@dataclass(frozen=True)
class Field:
    """A scalar, a vector of scalars, or (with no dtype) a reference to text or to tables."""

    slot: int
    dtype: np.dtype[Any] | None
    is_vector: bool = False
    default: Any = None

    @property
    def is_scalar(self) -> bool:
        return self.dtype is not None and not self.is_vector


class _Recorder:
    """Stands in for a flatbuffers builder or table, and remembers the last call made on it."""

    method = ""
    arguments: tuple[Any, ...] = ()

    def __getattr__(self, method: str) -> Any:
        def record(*arguments: Any) -> int:
            self.method, self.arguments = method, arguments
            return 4  # As an offset, this says that the field is present.

        return record


@cache
def _package_folders() -> list[str]:
    package = importlib.util.find_spec("tflite")
    if package is None or package.submodule_search_locations is None:
        raise ImportError("lucilite needs the tflite package; does a file named tflite.py hide it?")
    return list(package.submodule_search_locations)


def _generated_module(name: str) -> ModuleType | None:
    """One module of the package. Importing it in the usual way would load all two hundred."""
    spec = importlib.machinery.PathFinder.find_spec(name, _package_folders())
    if spec is None or spec.loader is None:
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _learn_field(module: ModuleType, table: str, name: str) -> Field:
    recorder = _Recorder()
    getattr(module, f"{table}Add{name}")(recorder, 0)
    kind = recorder.method.removeprefix("Prepend").removesuffix("Slot")
    slot, _, default = recorder.arguments
    if kind != "UOffsetTRelative":
        dtype = np.dtype(kind.lower())
        return Field(slot, dtype, default=dtype.type(default).item())
    reader = getattr(module, table)()
    if not hasattr(reader, f"{name}AsNumpy"):
        return Field(slot, None)
    reader._tab = recorder
    getattr(reader, f"{name}AsNumpy")()
    return Field(slot, np.dtype(recorder.arguments[0].name), is_vector=True)


@cache
def fields_of(table: str) -> dict[str, Field]:
    """A table's fields, by their snake_case names."""
    fields = {}
    if module := _generated_module(table):
        fields = {
            re.sub("(?<!^)(?=[A-Z])", "_", name).lower(): _learn_field(module, table, name)
            for name in vars(getattr(module, table))
            if hasattr(module, f"{table}Add{name}")
        }
    described = schema_additions.FIELDS | metadata_schema.FIELDS
    for name, (slot, kind) in described.get(table, {}).items():
        dtype = None if kind == "reference" else np.dtype(kind.strip("[]"))
        fields[name] = Field(slot, dtype, is_vector=kind.startswith("["), default=0)
    return fields


@cache
def enum_names(enum: str) -> dict[int, str]:
    if enum == "TensorType":
        return {member.value: member.name for member in ElementType}
    members = vars(getattr(_generated_module(enum), enum)).items()
    known = {code: name for name, code in members if not name.startswith("_")}
    return known | schema_additions.ENUM_MEMBERS.get(enum, {})


@cache
def enum_codes(enum: str) -> dict[str, int]:
    return {name: code for code, name in enum_names(enum).items()}


@cache
def enum_of_option(table: str, name: str) -> str | None:
    """The enumeration that an option takes its values from, if any."""
    if not fields_of(table)[name].is_scalar:
        return None
    return _ENUM_OF_FIELD.get(name, "TensorType" if name.endswith(("_type", "_dtype")) else None)


@cache
def options_table_of(operator: str) -> str | None:
    """The name of a builtin operator's options table, if it has one."""
    for table, operators in _SHARED_OPTIONS.items():
        if operator in operators.split():
            return table
    wanted = f"{operator.replace('_', '')}options".lower()
    tables = (table for union, _ in OPTIONS_UNIONS for table in enum_codes(union))
    return next((table for table in tables if table.lower() == wanted), None)


def is_builtin(operator: str) -> bool:
    return operator in enum_codes("BuiltinOperator")
