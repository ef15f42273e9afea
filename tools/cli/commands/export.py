"""`lucilite export`: compile a model to an object file or a WebAssembly module."""

import argparse

from lucilite.compiler.cpu.standalone.export_targets import CROSS_TARGETS, HOST
from lucilite.tools.cli.limits import chosen_limits
from lucilite.tools.cli.options import add_arithmetic_option, add_model_argument, add_shape_option
from lucilite.tools.cli.terminal import printable, show
from lucilite.tools.exporting.api import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument("--name", help="starts each file and symbol; default: the model's")
    parser.add_argument(
        "--target", choices=[HOST, *CROSS_TARGETS], default=HOST, help="default: host"
    )
    explanation = "an instruction set, such as avx2, neon-dot or relaxed-simd"
    parser.add_argument("--cpu", metavar="SET", help=f"{explanation}; default: the target's")
    add_shape_option(parser)
    explanation = "also write a shared library, and a Python module that calls it"
    parser.add_argument("--shared", action="store_true", help=explanation)
    explanation = "add a function that checks the outputs for a stored input"
    parser.add_argument("--self-test", action="store_true", help=explanation)
    parser.add_argument("--signature", metavar="KEY", help="default: that of the first subgraph")
    add_arithmetic_option(parser)
    parser.add_argument("--kernels", metavar="FILE.py", help="a file that registers your kernels")


def main(arguments: argparse.Namespace) -> int:
    names = "name target cpu shapes shared self_test signature arithmetic kernels"
    options = {name: getattr(arguments, name) for name in names.split()}
    result = export(arguments.model, arguments.output, limits=chosen_limits(arguments), **options)
    model = result.interface
    show(
        f"{model.name} for {model.target} ({model.cpu}), in an arena of {model.arena_bytes:,} bytes"
    )
    for side, tensors in ("input", model.inputs), ("output", model.outputs):
        for index, tensor in enumerate(tensors):
            described = f"{tensor.name!r} {tensor.type} {list(tensor.shape)}"
            show(printable(f"{side} {index}: {described} {tensor.quantization or ''}".rstrip()))
    for file in result.files:
        show(printable(f"{file}: {file.stat().st_size:,} bytes"))
    return 0
