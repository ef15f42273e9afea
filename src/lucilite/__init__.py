"""Run .tflite models with the reference kernels' bits, on generated vector code."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

# Where git checks symlinks out as text, the three layers are found at the repository's root.
if not (Path(__file__).parent / "models").is_dir():
    __path__.append(str(Path(__file__).resolve().parents[2]))

from lucilite.interpreter import Interpreter, Observer, OperatorEvent, run_op
from lucilite.interpreter.errors import DelegateError, OperatorError, StateError, UsageError
from lucilite.kernels import Kernel, KernelError, Operand, register
from lucilite.kernels.errors import DeviceError, DeviceWarning
from lucilite.models import LuciliteError, ModelBuilder, ModelError, load_model, save_model
from lucilite.models.errors import LimitError, ModelWarning
from lucilite.models.limits import Limits
from lucilite.models.writer import serialize_model

if TYPE_CHECKING:
    from lucilite.interpreter.bench.measure import bench
    from lucilite.interpreter.comparison.ranking import compare
    from lucilite.interpreter.conformance.api import assert_conforms, conform
    from lucilite.interpreter.inspection.summary import inspect
    from lucilite.interpreter.validation.api import validate

__version__ = "0.1.0"

__all__ = [
    "DelegateError",
    "DeviceError",
    "DeviceWarning",
    "Interpreter",
    "Kernel",
    "KernelError",
    "LimitError",
    "Limits",
    "LuciliteError",
    "ModelBuilder",
    "ModelError",
    "ModelWarning",
    "Observer",
    "Operand",
    "OperatorError",
    "OperatorEvent",
    "StateError",
    "UsageError",
    "assert_conforms",
    "bench",
    "compare",
    "conform",
    "inspect",
    "load_model",
    "register",
    "run_op",
    "save_model",
    "serialize_model",
    "validate",
]

# The tools are imported on first use, as most programs only run models.
_MODULE_OF_TOOL = {
    "assert_conforms": "conformance.api",
    "bench": "bench.measure",
    "compare": "comparison.ranking",
    "conform": "conformance.api",
    "inspect": "inspection.summary",
    "validate": "validation.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF_TOOL:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.interpreter.{_MODULE_OF_TOOL[name]}")
        return getattr(module, name)
