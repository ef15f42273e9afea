"""The options that several commands share."""

import argparse
import typing

from lucilite.interpreter.api import Interpreter
from lucilite.interpreter.settings import BACKENDS
from lucilite.interpreter.shapes import ShapeChoice
from lucilite.interpreter.user_kernels import load_kernels
from lucilite.kernels.base import Arithmetic
from lucilite.models.graph import Model


def add_backend_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=BACKENDS, default="auto", help="default: auto")
    parser.add_argument("--threads", type=positive, default=1, metavar="N", help="default: 1")
    add_arithmetic_option(parser)


def add_arithmetic_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arithmetic",
        choices=typing.get_args(Arithmetic),
        default="litert",
        help="whose bits to give where LiteRT and TFLite Micro differ; default: litert",
    )


def add_shape_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        dest="shapes",
        action="append",
        default=[],
        type=_shape_choice,
        metavar="[NAME=]1,360,640,3",
        help="set an input's free axes; once for each input",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON to standard output")


def add_kernels_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--kernels", metavar="FILE.py", help="use the kernels that it registers")


def interpreter_keywords(arguments: argparse.Namespace) -> dict[str, typing.Any]:
    """The backend options and --kernels, as `Interpreter` and the tools' functions take them."""
    file = getattr(arguments, "kernels", None)
    return {
        "num_threads": arguments.threads,
        "backend": arguments.backend,
        "arithmetic": arguments.arithmetic,
        "kernels": load_kernels(file) if file else None,
    }


def open_interpreter(model: Model, arguments: argparse.Namespace) -> Interpreter:
    return Interpreter(model, **interpreter_keywords(arguments))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def _shape_choice(text: str) -> ShapeChoice:
    name, _, listed = text.rpartition("=")
    sizes = [size.strip() for size in listed.strip("[]()").replace("x", ",").split(",")]
    if not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 1,360,640,3")
    return name or None, tuple(map(int, sizes))
