"""Run .tflite models with the reference kernels' bits, on generated vector code."""

import importlib
import os

from lucilite._lazy import import_name

# Where git checks symlinks out as text, the five layers are found at the repository's root.
if not os.path.isdir(os.path.join(__path__[0], "models")):
    __path__.append(os.path.realpath(os.path.join(__path__[0], "..", "..")))

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from lucilite.interpreter import Interpreter, Observer, OperatorEvent, run_op
    from lucilite.interpreter.errors import DelegateError, OperatorError, StateError, UsageError
    from lucilite.interpreter.switching.imports import replace_litert
    from lucilite.kernels import Kernel, KernelError, Operand, register
    from lucilite.kernels.errors import DeviceError, DeviceWarning
    from lucilite.models import LuciliteError, ModelBuilder, ModelError, load_model, save_model
    from lucilite.models.errors import LimitError, ModelWarning
    from lucilite.models.limits import Limits
    from lucilite.models.writer import serialize_model
    from lucilite.tools.bench.measure import bench
    from lucilite.tools.comparison.api import compare
    from lucilite.tools.conformance.api import assert_conforms, conform
    from lucilite.tools.conformance.pytest_cases import conformance_tests
    from lucilite.tools.differences.api import diff
    from lucilite.tools.editing.api import edit
    from lucilite.tools.exporting.api import export
    from lucilite.tools.inspection.summary import inspect
    from lucilite.tools.prediction import Prediction
    from lucilite.tools.predictor import Predictor
    from lucilite.tools.validation.api import validate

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
    "Prediction",
    "Predictor",
    "StateError",
    "UsageError",
    "assert_conforms",
    "bench",
    "compare",
    "conform",
    "conformance_tests",
    "diff",
    "edit",
    "export",
    "inspect",
    "load_model",
    "register",
    "replace_litert",
    "run_op",
    "save_model",
    "serialize_model",
    "validate",
]

_NAMES_BY_MODULE = {
    "interpreter": "Interpreter Observer OperatorEvent run_op",
    "interpreter.switching.imports": "replace_litert",
    "tools.bench.measure": "bench",
    "tools.comparison.api": "compare",
    "tools.conformance.api": "assert_conforms conform",
    "tools.conformance.pytest_cases": "conformance_tests",
    "interpreter.errors": "DelegateError OperatorError StateError UsageError",
    "tools.differences.api": "diff",
    "tools.editing.api": "edit",
    "tools.exporting.api": "export",
    "tools.inspection.summary": "inspect",
    "tools.prediction": "Prediction",
    "tools.predictor": "Predictor",
    "tools.validation.api": "validate",
    "kernels": "Kernel KernelError Operand register",
    "kernels.errors": "DeviceError DeviceWarning",
    "models": "Limits ModelBuilder load_model save_model serialize_model",
    "models.errors": "LimitError LuciliteError ModelError ModelWarning",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("compiled_model", "interpreter", "kernels", "models"):
            return importlib.import_module(f"{__name__}.{name}")
        return import_name(__name__, name, _NAMES_BY_MODULE)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
