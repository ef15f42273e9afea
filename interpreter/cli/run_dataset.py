"""The part of `lucilite run` that takes a folder or a glob."""

import argparse
import importlib.util
import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from lucilite.interpreter.cli.input_options import note_guess
from lucilite.interpreter.cli.terminal import note, show_json
from lucilite.interpreter.datasets import destinations
from lucilite.interpreter.datasets.dataset_run import DatasetRun, Tally
from lucilite.interpreter.datasets.journal import Journal, fingerprint
from lucilite.interpreter.datasets.listing import Listing
from lucilite.interpreter.datasets.local_pools import Processes, ThisProcess
from lucilite.interpreter.datasets.tasks import Pool, Worker
from lucilite.interpreter.datasets.walking import Argument
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputFile, suffix_of
from lucilite.interpreter.job import Job
from lucilite.interpreter.outputs.targets import is_folder
from lucilite.models.errors import LuciliteError

SOME_ITEMS_FAILED = 1


def run_dataset(job: Job, given: Sequence[Argument], arguments: argparse.Namespace) -> int:
    if arguments.kernels and (arguments.jobs > 1 or arguments.scheduler):
        raise UsageError(
            "--kernels are loaded in this process alone: leave out --jobs or --scheduler"
        )
    shared = [InputFile.read(x.paths[0]).path for x in given if not x.varies]
    destination = _destination(job, [arguments.model, arguments.labels or "", *shared], arguments)
    try:
        tally = _run(job, given, destination, arguments)
    except sqlite3.Error as error:
        raise LuciliteError(f"cannot keep track of the items: {error}") from None
    except KeyboardInterrupt:
        if destination.journal_path:
            note("the same command with --resume does what is left")
        raise
    if arguments.json and arguments.output:
        show_json(asdict(tally))
    before = f", {tally.done_before} done before" if arguments.resume else ""
    note(f"{tally.done} done{before}, {tally.failed} failed")
    if not tally.done + tally.done_before:
        raise LuciliteError("no item could be run")
    return SOME_ITEMS_FAILED if tally.failed else 0


def _run(
    job: Job,
    given: Sequence[Argument],
    destination: destinations.Destination,
    arguments: argparse.Namespace,
) -> Tally:
    with ExitStack() as stack:
        listing = stack.enter_context(Listing(given, destination.is_ours, note_guess))
        job.prepare()
        destination.prepare(listing.paths())
        pool = stack.enter_context(closing(_pool(Worker(job, destination.encode), arguments)))
        journal = None
        if destination.journal_path:
            names = [argument.input_name for argument in given]
            code = [Path(arguments.kernels).read_bytes()] if arguments.kernels else []
            identity = fingerprint(job, arguments.model, names, arguments.arithmetic, *code)
            journal = Journal(destination.journal_path, identity, arguments.resume)
            stack.enter_context(journal)
        return DatasetRun(listing, destination, journal, note_guess).through(pool)


def _destination(
    job: Job, shared: Sequence[str], arguments: argparse.Namespace
) -> destinations.Destination:
    target = arguments.output
    if target and (is_folder(target) or not suffix_of(target)):
        is_single = len(job.output_options.selected or job.entry.outputs) == 1
        suffix = f".{arguments.format or ('npy' if is_single else 'npz')}"
        return destinations.Folder(target, suffix, job.output_options, shared)
    if arguments.format:
        raise UsageError("--format is for the files in a folder; give one with -o")
    if target and suffix_of(target) not in destinations.TABLE_SUFFIXES:
        raise UsageError(
            f"{target} cannot hold a dataset's results; give a .csv, .json or .jsonl file, "
            "or a folder and --format"
        )
    if target:
        return destinations.Table(target, shared)
    if arguments.resume:
        raise UsageError("--resume needs the -o of the run that it goes on with")
    return destinations.PrintedJson() if arguments.json else destinations.Lines()


def _pool(worker: Worker, arguments: argparse.Namespace) -> Pool:
    if arguments.scheduler is None:
        return Processes(worker, arguments.jobs) if arguments.jobs > 1 else ThisProcess(worker)
    if importlib.util.find_spec("distributed") is None:
        raise UsageError("--scheduler needs Dask: pip install 'lucilite[dask]'")
    from lucilite.interpreter.datasets.cluster import Cluster

    return Cluster(worker, arguments.scheduler, note_guess)
