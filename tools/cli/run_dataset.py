"""The part of `lucilite run` that takes a folder or a glob."""

import argparse
import importlib.util
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import LuciliteError, install_hint
from lucilite.tools.cli.input_options import note_step
from lucilite.tools.cli.predictors import targets_for
from lucilite.tools.cli.terminal import note, show_json
from lucilite.tools.datasets.column_order import OrderedJob, find_order
from lucilite.tools.datasets.dataset_run import DatasetRun, ItemCounts
from lucilite.tools.datasets.destinations import Destination, PrintedJson, PrintedLines
from lucilite.tools.datasets.fingerprints import fingerprint, inputs_digest, without_old_defaults
from lucilite.tools.datasets.journal import RunRequest
from lucilite.tools.datasets.listing import Listing
from lucilite.tools.datasets.local_pools import local_pool
from lucilite.tools.datasets.storage.older_results import recheck_older_results
from lucilite.tools.datasets.storage.results_folder import ResultsFolder
from lucilite.tools.datasets.storage.results_table import TABLE_SUFFIXES, ResultsTable
from lucilite.tools.datasets.storage.stored_results import StoredResults
from lucilite.tools.datasets.tasks import Worker, WorkerPool
from lucilite.tools.datasets.walking import Argument
from lucilite.tools.inputs.base import InputFile, suffix_of
from lucilite.tools.job import Job
from lucilite.tools.outputs.formats import IMAGE_SUFFIXES
from lucilite.tools.outputs.targets import Targets, is_folder

SOME_ITEMS_FAILED = 1


def run_dataset(job: Job, given: Sequence[Argument], arguments: argparse.Namespace) -> int:
    if arguments.kernels and arguments.scheduler:
        raise UsageError("--kernels does not work on a cluster; use --jobs instead of --scheduler")
    shared = [InputFile.read(x.paths[0], job.entry.limits).path for x in given if not x.varies]
    destination = _destination(job, targets_for(job, arguments, shared), arguments)
    try:
        counts = _run(job, given, destination, arguments)
    except sqlite3.Error as error:
        raise LuciliteError(f"cannot keep track of the items: {error}") from None
    except KeyboardInterrupt:
        if isinstance(destination, StoredResults):
            without = " without --restart" if arguments.restart else ""
            note(f"to continue, run the same command{without}")
        raise
    if arguments.json and arguments.output:
        show_json(asdict(counts))
    before = f", {counts.done_before} done before" if arguments.resume or counts.done_before else ""
    note(f"{counts.done} done{before}, {counts.failed} failed")
    if not counts.done + counts.done_before:
        raise LuciliteError("no item could be run")
    return SOME_ITEMS_FAILED if counts.failed else 0


def _run(
    job: Job, given: Sequence[Argument], destination: Destination, arguments: argparse.Namespace
) -> ItemCounts:
    with ExitStack() as stack:
        not_items = filter(None, [arguments.labels, *job.entry.model.source_files])
        listing = Listing(given, destination.is_ours, not_items, note_step)
        stack.callback(listing.close)
        stored = destination if isinstance(destination, StoredResults) else None
        if stored:
            stack.enter_context(stored.opened(listing, _request(job, given, arguments)))
        job.prepare()
        columns = (stored and stored.columns) or find_order(job, listing)
        job = OrderedJob(job, columns)
        worker = Worker(job, destination.encode, f".{arguments.format}" in IMAGE_SUFFIXES)
        pool = stack.enter_context(closing(_pool(worker, arguments)))
        if stored:
            stored.columns = columns
            if stored.is_resuming and stored.is_upgraded:
                recheck_older_results(job, pool, listing, stored, note_step)
            stored.journal.commit()
        return DatasetRun(listing, destination, job.entry.limits, note_step).run(pool)


def _request(job: Job, given: Sequence[Argument], arguments: argparse.Namespace) -> RunRequest:
    names = [argument.input_name for argument in given]
    code = [Path(arguments.kernels).read_bytes()] if arguments.kernels else []
    imported = _modules_imported_by(arguments.kernels) if arguments.kernels else []
    choices = names, arguments.arithmetic, *code
    return RunRequest(
        fingerprint(job, imported, *choices),
        fingerprint(without_old_defaults(job), imported, *choices),
        inputs_digest(given),
        "resume" if arguments.resume else "restart" if arguments.restart else None,
        job.entry.limits,
    )


def _modules_imported_by(kernels: str) -> list[str]:
    """The source files that the user's kernels file imported from its own folder."""
    folder = Path(kernels).resolve().parent
    neighbours = {path.stem for path in folder.iterdir()}
    modules = (x for name, x in sorted(sys.modules.items()) if name.split(".")[0] in neighbours)
    files = (getattr(module, "__file__", None) for module in modules)
    return [file for file in files if file and Path(file).is_relative_to(folder)]


def _destination(job: Job, targets: Targets, arguments: argparse.Namespace) -> Destination:
    target = arguments.output
    if target is not None and (is_folder(target) or not suffix_of(target)):
        is_single = len(job.shown_outputs) == 1
        suffix = "." + (arguments.format or ("npy" if is_single else "npz"))
        return ResultsFolder(target, suffix, not arguments.format, job.output_options, targets)
    if arguments.format:
        raise UsageError("--format applies to the files in an output folder; name a folder with -o")
    if target and suffix_of(target) not in TABLE_SUFFIXES:
        raise UsageError(
            f"{target} cannot hold a dataset's results; give a .csv, .json or .jsonl file, "
            "or a folder and --format"
        )
    if target:
        return ResultsTable(target, targets)
    if arguments.resume or arguments.restart:
        raise UsageError("--resume and --restart need the -o of the earlier run")
    return PrintedJson() if arguments.json else PrintedLines()


def _pool(worker: Worker, arguments: argparse.Namespace) -> WorkerPool:
    if arguments.scheduler is None:
        return local_pool(worker, arguments.jobs, arguments.kernels)
    if importlib.util.find_spec("distributed") is None:
        raise UsageError(f"--scheduler needs Dask, from {install_hint('dask')}")
    from lucilite.tools.datasets.cluster import Cluster

    return Cluster(worker, arguments.scheduler, note_step)
