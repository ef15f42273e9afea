"""Write the operator at fault as a model of its own, with the values that show the fault."""

import json
import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from lucilite.models.element_type import Array
from lucilite.models.writer import serialize_model
from lucilite.tools.editing.pruning import without_unused_subgraphs
from lucilite.tools.outputs.folders import OutputFolder, Write
from lucilite.tools.outputs.npy import npy_bytes
from lucilite.tools.outputs.targets import Targets
from lucilite.tools.validation.reports.report import OperatorMismatch
from lucilite.tools.validation.rules.layers import LayerComparison
from lucilite.tools.validation.submodels import Trace, extract_submodel, with_outputs, with_shapes

VERSION = 1

_MODEL, _MANIFEST = "model.tflite", "reproducer.json"
_SIDES = ("input", "expected", "actual")
_FILES = rf"model\.tflite|reproducer\.json|(call_\d+_)?({'|'.join(_SIDES)})_\d+\.npy"


def reproducer_folder(path: str | os.PathLike[str], targets: Targets) -> OutputFolder:
    """Only the files that an earlier reproducer's manifest names may be replaced."""
    try:
        calls = json.loads(Path(path, _MANIFEST).read_bytes())["calls"]
        listed = {_MANIFEST, _MODEL, *(name for x in calls for side in _SIDES for name in x[side])}
    except (OSError, ValueError, LookupError, TypeError):
        listed = set()
    return OutputFolder(path, targets, _FILES, listed.__contains__)


def write_reproducer(
    write: Write,
    layers: LayerComparison,
    mismatch: OperatorMismatch,
    trust_theirs: bool,
    first_call: int,
    earlier: Iterable[Trace],
) -> None:
    """`expected` are the reference's values, and `actual` those of the side that deviates.

    `layers` starts at `first_call`. `earlier` gives the calls before it, in which the sides agree.
    """
    # If the faulty operator's outputs are not shown, include the later ones that reveal the fault.
    start = mismatch.suspects.index(mismatch.operator) if mismatch.cause else 0
    operators = mismatch.suspects[start:]
    last = mismatch.call - first_call
    stepper, values = layers.stepper, layers.operands[last]
    # A handle cannot come from a file, so include the operators that create it.
    included = set(operators)
    for index in reversed(stepper.order):
        handles = filter(stepper.is_handle, stepper.reads(index) if index in included else ())
        included.update(stepper.writer[i] for i in handles if i in stepper.writer)
    shaped = with_shapes(stepper.model, values | layers.computed[last])
    ordered = [index for index in stepper.order if index in included]
    part = extract_submodel(shaped, ordered, values, stepper.folded)
    outputs = stepper.results(operators[-1])
    model = with_outputs(part.model, map(part.tensors.index, outputs))
    write(_MODEL, serialize_model(without_unused_subgraphs(model)))

    keeps_state = any(map(layers.stepper.has_state, operators))
    calls = [(x, x | ours) for x, ours in zip(layers.operands, layers.computed, strict=True)]
    before = chain(((each, each) for each in earlier), calls[:last]) if keeps_state else ()
    files = []
    for call, (theirs, ours) in enumerate(chain(before, [calls[last]])):
        right, wrong = (theirs, ours) if trust_theirs else (ours, theirs)
        sides = zip(_SIDES, (theirs, right, wrong), (part.inputs, outputs, outputs), strict=True)
        prefix = f"call_{call}_" if keeps_state and mismatch.call else ""
        files.append(
            {
                side: _write_arrays(write, prefix + side, [trace[tensor] for tensor in tensors])
                for side, trace, tensors in sides
            }
        )
    about = {"operator": mismatch.operator, "name": mismatch.name, "cause": mismatch.cause}
    about["signature"] = mismatch.signature
    manifest = {"version": VERSION, **about, "operators": operators, "calls": files}
    write(_MANIFEST, json.dumps(manifest, indent=2).encode())


def _write_arrays(write: Write, stem: str, arrays: Sequence[Array]) -> list[str]:
    names = [f"{stem}_{position}.npy" for position in range(len(arrays))]
    for name, array in zip(names, arrays, strict=True):
        write(name, npy_bytes(array))
    return names
