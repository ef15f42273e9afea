"""`lucilite validate`."""

import argparse
from dataclasses import replace

from lucilite.interpreter.core.settings import Settings
from lucilite.models.errors import shell_quoted
from lucilite.models.loader import load_model
from lucilite.tools.cli import options
from lucilite.tools.cli.input_options import (
    add_input_arguments,
    add_state_options,
    for_reading,
    input_options,
    named_paths,
    note_step,
    read_files,
)
from lucilite.tools.cli.terminal import note, show, show_json, show_table
from lucilite.tools.errors import OptionNeededError
from lucilite.tools.inputs.base import InputFile
from lucilite.tools.inputs.sources import NamedPath
from lucilite.tools.junit import JunitFile
from lucilite.tools.oracle.client import REFERENCE, RUNTIMES
from lucilite.tools.outputs.targets import Targets
from lucilite.tools.ports import EntryPoint
from lucilite.tools.user_kernels import as_kernels
from lucilite.tools.validation.api import check_targets, validate
from lucilite.tools.validation.dumps.layouts import LAYOUTS
from lucilite.tools.validation.dumps.names import FIRST_OPERATOR
from lucilite.tools.validation.dumps.values import TYPES
from lucilite.tools.validation.fed_back_state import with_state_fed_back
from lucilite.tools.validation.reports.report import ValidationReport
from lucilite.tools.validation.reports.wording import HEADER, conclusions, operator_rows
from lucilite.tools.validation.stepper import Call
from lucilite.tools.validation.trial_shapes import entry_with_shapes, is_placeholder, trial_shapes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_argument(parser)
    add_input_arguments(parser)
    add_state_options(parser)
    parser.add_argument(
        "--against",
        default=REFERENCE,
        metavar="SIDE",
        help=f"{', '.join(RUNTIMES)}, or a dump: a folder, .npz or log; default: {REFERENCE}",
    )
    parser.add_argument(
        "--calls",
        type=options.positive,
        metavar="N",
        help="default: every row or window of the inputs, and at least 3 with state",
    )
    parser.add_argument(
        "--partial",
        action="store_true",
        help="accept a dump that stops early, and branches that no call takes",
    )
    options.add_tolerance_option(parser)
    _add_dump_options(parser)
    options.add_model_options(parser)
    parser.add_argument(
        "--all", action="store_true", help="list every operator, even if the sides differ"
    )
    options.add_json_option(parser)
    parser.add_argument("--html", metavar="FILE", help="write the report as a page, with the graph")
    parser.add_argument("--junit", metavar="FILE.xml", help="write a test for each operator")
    parser.add_argument(
        "--reproducer", metavar="DIR", help="write the first operator that differs as a model"
    )


def _add_dump_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("how a dump was written").add_argument
    add("--dump-layout", type=str.lower, choices=LAYOUTS, help="the layout of tensors of rank 4")
    add(
        "--dump-type",
        choices=TYPES,
        help="the type of quantized tensors; uint8 is int8 plus 128, and floats are dequantized",
    )
    add(
        "--dump-names",
        metavar="FILE",
        help=f"a map from entries to tensors; or {' or '.join(FIRST_OPERATOR)}, for their numbers",
    )
    add("--dump-align", type=options.positive, metavar="BYTES", help="what files are padded to")


def main(arguments: argparse.Namespace) -> int:
    samples: list[Call] = []
    keywords = options.model_keywords(arguments)
    # Against a runtime, `validate` generates new seeded inputs for each call.
    is_seeded = arguments.fill == "random" and arguments.against in RUNTIMES
    if arguments.inputs or (arguments.fill and not is_seeded):
        model = load_model(arguments.model, keywords["limits"])
        entry = entry_with_shapes(model, arguments.signature, arguments.shapes)
        paths = named_paths(entry, arguments)
        targets = Targets(arguments.kernels, *(path for _, path in paths))
        check_targets(arguments.html, arguments.reproducer, targets)
        if arguments.junit is not None:
            JunitFile(arguments.junit, targets)
        keywords["kernels"] = kernels = as_kernels(arguments.kernels)
        choices = arguments.backend, arguments.threads, arguments.arithmetic
        settings = Settings(*choices, kernels=kernels, limits=keywords["limits"])
        samples = _read_samples(entry, paths, settings, arguments)
    report = validate(
        arguments.model,
        *samples,
        against=arguments.against,
        partial=arguments.partial,
        tolerance=arguments.tolerance,
        dump_layout=arguments.dump_layout,
        dump_type=arguments.dump_type,
        dump_names=arguments.dump_names,
        dump_align=arguments.dump_align,
        calls=arguments.calls,
        seed=arguments.seed,
        html=arguments.html,
        junit=arguments.junit,
        reproducer=arguments.reproducer,
        **keywords,
    )
    if arguments.json:
        show_json(report.as_dict())
    else:
        _show_report(report, arguments.all)
    if arguments.reproducer:
        wrote = f"wrote a reproducer to {arguments.reproducer}"
        note(wrote if report.first_mismatch else "no operator differs, so there is no reproducer")
    return report.exit_status


def _show_report(report: ValidationReport, lists_all: bool) -> None:
    """A difference comes first, and is followed only by the operators that need attention."""
    *remarks, verdict, covered = conclusions(report)
    rows, closing = operator_rows(report), [*remarks, verdict, covered]
    if report.status == "differs":
        show(f"{verdict}\n")
        pairs = zip(rows, report.operators, strict=True)
        rows = [row for row, x in pairs if lists_all or x.is_fault or x.status == "not compared"]
        closing = [*remarks, covered]
    if rows:
        show_table(HEADER, rows, ">")
        show()
    show("\n".join(closing))


def _read_samples(
    entry: EntryPoint, paths: list[NamedPath], settings: Settings, arguments: argparse.Namespace
) -> list[Call]:
    files = [InputFile.read(path, settings.limits, name) for name, path in paths]
    feed = read_files(for_reading(entry, arguments), files, arguments)
    for position, (port, array) in enumerate(zip(entry.inputs, feed.calls[0], strict=True)):
        if port in feed.filled and is_placeholder(port, array.shape):
            shape = ",".join(map(str, trial_shapes(entry, settings)[position]))
            raise OptionNeededError.of(
                f"no file gives the size of input {port}",
                f"--shape {shell_quoted(f'{port.name}={shape}')}",
            )
    feed = replace(feed, calls=feed.calls[: arguments.calls])
    return with_state_fed_back(entry, feed, input_options(arguments), settings, note_step)
