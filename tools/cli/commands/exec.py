"""`lucilite exec`: run a Python program, with lucilite in place of LiteRT."""

import argparse
import os
import signal
import subprocess
import sys

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.switching.imports import path_for_children


def parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Only the first word can be an option of ours. The rest are the program's, untouched."""
    parser.usage = "%(prog)s (SCRIPT | -m MODULE | -c CODE) [ARGS ...]"
    parser.epilog = (
        "Imports of tflite_runtime.interpreter, ai_edge_litert.interpreter and "
        "ai_edge_litert.compiled_model give lucilite. All else is as with `python SCRIPT ARGS`."
    )
    if words in ([], ["--"], ["-m"], ["-c"]):
        parser.error("give a script, or -m and a module")
    if words[0].startswith("-") and words[0] not in ("-", "--") and words[0][1] not in "mc":
        parser.parse_args(words[:1])  # Shows the help, or refuses the option.
        parser.error(f"unrecognized arguments: {words[0]}")
    return argparse.Namespace(words=words, main=main)


def main(arguments: argparse.Namespace) -> int:
    if getattr(sys, "frozen", False):
        raise UsageError("a frozen program has no Python with which to run a script")
    command = [sys.executable, *arguments.words]
    environment = os.environ | {"PYTHONPATH": path_for_children()}
    is_whole_process = sys.argv[1:] == ["exec", *arguments.words]  # Not a call from Python.
    if is_whole_process and os.name == "posix":  # The program gets our process id and signals.
        os.execve(sys.executable, command, environment)
    with subprocess.Popen(command, env=environment) as program:
        if is_whole_process:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # The program gets Ctrl-C too.
        return program.wait()
