"""The command line. Each command is a module of `commands`, and is imported only to be run."""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from lucilite import __version__
from lucilite.interpreter.cli.limits import add_limit_options, limited
from lucilite.interpreter.cli.terminal import note
from lucilite.models.errors import LuciliteError

COULD_NOT_RUN = 2
INTERRUPTED = 130

# A module gives `add_arguments(parser)` and `main(arguments)`, which returns the exit status.
COMMANDS = {
    "run": "run a model on files, or on a whole dataset",
    "inspect": "show a model's inputs, outputs and operators",
    "bench": "time a model, and each of its operators",
    "validate": "compare a model's results with LiteRT's or a device's, operator by operator",
    "compare": "rank the layers of a quantized model by their distance from the float model's",
    "conform": "check kernels on generated cases",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            arguments = _parse(words)
            with limited(arguments, COULD_NOT_RUN):
                return int(arguments.main(arguments))
    except KeyboardInterrupt:
        note("interrupted")
        return INTERRUPTED
    except BrokenPipeError:  # The reader left; keep the flush at exit from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except LuciliteError as error:
        note(f"error: {error}")
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        note("error: there is not enough memory")
    return COULD_NOT_RUN


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Without argparse's list of every option, which would bury the cause."""
        note(f"error: {message}; see {self.prog} --help")
        self.exit(COULD_NOT_RUN)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _Parser("lucilite", description="Run and check .tflite models.")
    parser.add_argument("--version", action="version", version=f"lucilite {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.commands.{name}")
            module.add_arguments(command)
            add_limit_options(command)
            command.set_defaults(main=module.main)
            return command.parse_intermixed_args(words[1:])  # Options may come between the files.
    if not words:
        parser.print_help(sys.stderr)
    return parser.parse_args(words)
