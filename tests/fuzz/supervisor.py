"""Try mutants in child processes, under caps on memory and time, and outlive those that die."""

import multiprocessing
import os
import resource
import signal
import sys
import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from lucilite import LimitError, LuciliteError

MEMORY_CAP = 2**30  # Of address space, beyond what the child starts with.
PROCESSOR_SECONDS_CAP = 20
_WALL_SECONDS_CAP = 600  # For a wait that uses no processor time.
_BATCH = 5000  # A new child lets go of all the compiled code.
_HANG_SIGNALS = (signal.SIGPROF, signal.SIGALRM)


@dataclass
class Tally:
    outcomes: Counter = field(default_factory=Counter)
    defects: dict = field(default_factory=lambda: defaultdict(list))  # Mutants' numbers, by cause.


def supervise(make_mutant, numbers):
    """`make_mutant(number)` gives something with `exercise`."""
    tally, context, done = Tally(), multiprocessing.get_context("fork"), 0
    while batch := numbers[done : done + _BATCH]:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(make_mutant, batch, sender))
        child.start()
        sender.close()
        for number in batch:
            done += 1
            try:
                outcome, defect = receiver.recv()
            except EOFError:
                child.join()
                outcome = "hang" if -child.exitcode in _HANG_SIGNALS else "crash"
                defect = f"{outcome}, with exit status {child.exitcode}"
            tally.outcomes[outcome] += 1
            if defect:
                tally.defects[defect].append(number)
            if outcome in ("hang", "crash"):
                break
        child.join()
        found = [each[0] for each in tally.defects.values()]
        print(f"{done:,} tried; the first mutant of each defect: {found}", file=sys.stderr)
    return tally


def cap_memory():
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    cap = pages * os.sysconf("SC_PAGE_SIZE") + MEMORY_CAP
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _work(make_mutant, numbers, sender):
    cap_memory()
    for each in _HANG_SIGNALS:
        signal.signal(each, signal.SIG_DFL)  # Which ends the process, even in native code.
    for number in numbers:
        signal.setitimer(signal.ITIMER_PROF, PROCESSOR_SECONDS_CAP)
        signal.alarm(_WALL_SECONDS_CAP)
        sender.send(_outcome(make_mutant, number))


def _outcome(make_mutant, number):
    stages = ["mutating"]
    try:
        stages.extend(make_mutant(number).exercise())
    except Exception as error:
        # The interpreter reports a kernel's bug as its own error too, but it is no refusal.
        foreign = error.__cause__ if isinstance(error, LuciliteError) else error
        if foreign is None:
            verdict = "met a limit" if isinstance(error, LimitError) else "refused"
            return f"{verdict} while {stages[-1]}", None
        frames = traceback.extract_tb(foreign.__traceback__)
        last = next(x for x in reversed(frames) if "site-packages" not in x.filename)
        place = f"{'/'.join(Path(last.filename).parts[-2:])}:{last.lineno}"
        return "foreign exception", f"{type(foreign).__name__} at {place}"
    return "ran", None
