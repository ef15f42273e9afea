"""`lucilite conform`."""

import argparse
import sys

from lucilite.interpreter.core.settings import BACKENDS
from lucilite.tools.cli.limits import chosen_limits
from lucilite.tools.cli.options import (
    add_arithmetic_option,
    add_json_option,
    add_shape_option,
    add_supports_option,
    add_tolerance_option,
    model_path,
    positive,
)
from lucilite.tools.cli.terminal import show, show_json, show_table
from lucilite.tools.conformance.api import conform
from lucilite.tools.conformance.report import FAILURES, VERDICTS, ConformanceReport
from lucilite.tools.conformance.suite import COMMAND_TIMEOUT

_ERASE_LINE = f"\r{'':60}\r"  # Older Windows consoles would print an escape sequence as text.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = "default: those of --kernels, or those of --supports, or all"
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help=explanation)
    add = parser.add_argument_group("what to check").add_argument
    add("--backend", choices=BACKENDS, action="append", help="default: reference and cpu")
    add("--kernels", metavar="FILE.py", help="the kernels that this file registers")
    add("--command", help="an external runtime, such as './run {model} {inputs} {outputs}'")
    add("--threads", type=positive, default=1, metavar="N", help="default: 1")
    add = parser.add_argument_group("which cases").add_argument
    explanation = "make the cases from the layers of these models; name any operators before this"
    add(
        "--from",
        dest="models",
        nargs="+",
        action="extend",
        type=model_path,
        metavar="MODEL",
        help=explanation,
    )
    add_shape_option(parser)
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--rounds", type=positive, default=1, metavar="N", help="N times as many cases")
    add("--large", action="store_true", help="also the full HD and 4K cases")
    add("--calls", type=positive, metavar="N", help="only the first N calls of a stateful case")
    add("--type", action="append", metavar="TYPE", help="only inputs of this type, such as int8")
    add("--only", action="append", metavar="PATTERN", help="only matching cases: 'PAD/borders/*'")
    add("--skip", action="append", metavar="PATTERN", help="skip matching cases: '*/refused_*'")
    add_supports_option(parser)
    add_tolerance_option(parser)
    add_arithmetic_option(parser)
    parser.add_argument("--export", metavar="DIR", help="write the cases as .tflite, .npy and C")
    parser.add_argument("--junit", metavar="FILE.xml", help="write each case as a JUnit test")
    add_json_option(parser)


def main(arguments: argparse.Namespace) -> int:
    try:
        report = conform(
            *arguments.operators,
            backends=arguments.backend or (),
            kernels=arguments.kernels,
            command=arguments.command,
            supports=arguments.supports,
            tolerance=arguments.tolerance,
            models=arguments.models,
            shapes=arguments.shapes,
            arithmetic=arguments.arithmetic,
            num_threads=arguments.threads,
            timeout=arguments.max_timeout or COMMAND_TIMEOUT,
            seed=arguments.seed,
            rounds=arguments.rounds,
            large=arguments.large,
            calls=arguments.calls,
            types=arguments.type or (),
            only=arguments.only or (),
            skip=arguments.skip or (),
            export=arguments.export,
            junit=arguments.junit,
            limits=chosen_limits(arguments),
            progress=_show_progress,
        )
    finally:
        _show_progress("")
    if arguments.json:
        show_json(report.as_dict())
    else:
        _show_counts(report)
        show(f"\n{report}")
    return report.status


def _show_counts(report: ConformanceReport) -> None:
    """If any case failed, further columns divide the failures by their kind."""
    totals = report.totals()
    kinds = [x for x in FAILURES if totals[x] or (totals["failed"] and x in ("wrong", "refused"))]
    columns = *VERDICTS, *kinds
    rows = ((*key, *(counts[x] for x in columns)) for key, counts in report.counts().items())
    show_table(("operator", "subject", *columns), rows, "<<" + ">" * len(columns))


def _show_progress(operator: str) -> None:
    if sys.stderr.isatty():
        print(_ERASE_LINE + operator, end="", file=sys.stderr, flush=True)
