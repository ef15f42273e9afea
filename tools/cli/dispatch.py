"""Parse a command line, run its command, and turn errors into messages."""

import argparse
import errno
import importlib
import io
import os
import stat
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NoReturn

from lucilite import __version__
from lucilite.models.errors import LuciliteError, missing_package
from lucilite.tools.cli.limits import add_limit_options, enforcing_timeout
from lucilite.tools.cli.terminal import note

COULD_NOT_RUN = 2

Parse = Callable[[], argparse.Namespace]


def run_command(parse: Parse) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Standard error already escapes in this way.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            return _parse_and_run(parse)
        finally:
            print(end="", flush=True)  # At exit, a failure could no longer be handled.
    except LuciliteError as error:
        note(f"error: {error}")
    except OSError as error:
        if _reader_has_left(error):  # Say nothing, and keep the flush at exit from failing too.
            with suppress(io.UnsupportedOperation):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        elif error.filename:
            note(f"error: {error.filename}: {error.strerror}")
        else:
            note(f"error: {error}")
    except MemoryError:
        note("error: there is not enough memory")
    return COULD_NOT_RUN


def report_missing(error: ModuleNotFoundError) -> int:
    note(f"error: {missing_package(error)}")
    return COULD_NOT_RUN


def _parse_and_run(parse: Parse) -> int:
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
        arguments = parse()
        if "max_timeout" not in arguments:
            return int(arguments.main(arguments))
        try:
            with enforcing_timeout(arguments, COULD_NOT_RUN):
                return int(arguments.main(arguments))
        except SystemExit as error:  # Commands return their status, so this is the user's code.
            note(f"error: a kernel called sys.exit({error.code!r})")
            return COULD_NOT_RUN


def _reader_has_left(error: OSError) -> bool:
    """On Windows, a write to a closed pipe fails with EINVAL, which has other causes too."""
    if error.errno != errno.EINVAL or error.filename:
        return isinstance(error, BrokenPipeError)
    try:
        print(end="", flush=True)
        return sys.platform == "win32" and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:  # So it is standard output that fails.
        return True


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Leave out argparse's usage text, which would bury the cause."""
        note(f"error: {message}; see {self.prog} --help")
        self.exit(COULD_NOT_RUN)


def parser_for(words: list[str], summaries: Mapping[str, str]) -> Parse:
    """Import the command that the words name, and return a function that parses them."""
    parser = _Parser("lucilite", description="Run and check .tflite models.")
    parser.add_argument("--version", action="version", version=f"lucilite {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in summaries.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"{__package__}.commands.{name}")
            if hasattr(module, "parse"):  # It opens no model, and so has no limits.
                return partial(module.parse, command, words[1:])
            module.add_arguments(command)
            add_limit_options(command)
            command.set_defaults(main=module.main)
            # Options may come between the files.
            return partial(command.parse_intermixed_args, words[1:])
    if not words:
        parser.print_help(sys.stderr)
    return partial(parser.parse_args, words)
