"""When and where things run: ordering, planning, memory, the executor and the public API."""

from lucilite.interpreter.api import Interpreter
from lucilite.interpreter.observer import Observer, OperatorEvent
from lucilite.interpreter.single_op import run_op

__all__ = ["Interpreter", "Observer", "OperatorEvent", "run_op"]
