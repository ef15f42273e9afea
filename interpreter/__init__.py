"""When and where things run: ordering, planning, memory, the executor and the public API."""

from lucilite.interpreter.api import Interpreter, InterpreterWithCustomOps
from lucilite.interpreter.native_options import Delegate, OpResolverType, load_delegate
from lucilite.interpreter.observer import Observer, OperatorEvent
from lucilite.interpreter.signature_runner import SignatureRunner
from lucilite.interpreter.single_op import run_op

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "Observer",
    "OpResolverType",
    "OperatorEvent",
    "SignatureRunner",
    "load_delegate",
    "run_op",
]
