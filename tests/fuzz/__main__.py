"""Mutate small models, and report any crash, hang or exception that is not a refusal. For Linux."""

import argparse
import faulthandler
import importlib.util
import os
import sys
from functools import partial
from pathlib import Path

os.environ["LUCILITE_CACHE"] = "off"

from tests.fuzz.mutant import Mutant
from tests.fuzz.supervisor import cap_memory, supervise


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="default: 100,000 mutants")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu-share", type=float, default=0.1, help="on generated code: 0.1")
    parser.add_argument("--replay", type=int, metavar="N", help="try one mutant, in this process")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the replayed mutant")
    arguments = parser.parse_args()
    cpu_share = arguments.cpu_share if importlib.util.find_spec("llvmlite") else 0
    make_mutant = partial(Mutant.make, arguments.seed, cpu_share=cpu_share)
    if arguments.replay is not None:
        return _replay(make_mutant(arguments.replay), arguments.save)

    make_mutant(0)  # Imports all the cases and kernels: once, and not in each child.
    tally = supervise(make_mutant, range(arguments.count))
    for outcome, count in tally.outcomes.most_common():
        print(f"{count:>9,}  {outcome}")
    for defect, numbers in sorted(tally.defects.items()):
        print(f"{defect}: {len(numbers)} mutants, such as {', '.join(map(str, numbers[:8]))}")
    return bool(tally.defects)


def _replay(mutant, path):
    print(mutant)
    if path:
        path.write_bytes(mutant.content)
    faulthandler.enable()
    cap_memory()
    for stage in mutant.exercise():
        print(stage, flush=True)


sys.exit(main())
