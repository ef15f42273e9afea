"""Export the whole corpus, or sampled cases of every operator, and check the results.

python -m tests.tools.exporting corpus|cases [NAME ...] [--targets TARGET ...]
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from tests.tools.exporting import checks
from tests.tools.exporting.systems import TARGETS, run_exported


def check_corpus(names, targets, folder):
    corpus = Path(os.environ["LUCILITE_CORPUS"])
    for name in names or [x["name"] for x in json.loads((corpus / "manifest.json").read_text())]:
        model = checks.PublicModel(corpus, name)
        if not checks.compiles_wholly(model.model, model.shapes):
            print(f"{name}: the interpreter does not compile all of it", flush=True)
            continue
        expected = model.expected()
        for target in targets:
            exported = model.exported(folder, target)
            checks.assert_needs_no_runtime(exported)
            compilers = ["gcc"] if target == "wasm" else ["gcc", "clang"]
            runs = (run_exported(target, [exported], [model.calls], x)[0] for x in compilers)
            error = max(checks.worst_error(each, expected) for each in runs)
            allowed = MODEL_TOLERANCE if error <= MODEL_TOLERANCE else model.sensitivity(expected)
            print(
                f"{name} on {target}: floats off by {error:.1e} ({allowed:.1e} allowed)", flush=True
            )
            yield error <= allowed


def check_cases(names, targets, folder):
    for operator in names or sorted(builtin_kernels()):
        for target in targets:
            failing, count = checks.failing_cases([operator], target, folder, most=12)
            print(f"{operator} on {target}: {count} cases", *failing, sep="\n  ", flush=True)
            yield not failing


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["corpus", "cases"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    given, check = parser.parse_args(), {"corpus": check_corpus, "cases": check_cases}
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [*check[given.what](given.names, given.targets, Path(folder))]
    sys.exit(not all(verdicts))
