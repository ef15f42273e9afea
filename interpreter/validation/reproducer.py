"""Write the operator at fault as a model of its own, with the values that show the fault."""

import json
import os
from pathlib import Path

from lucilite.interpreter.validation.dumps import npy_bytes
from lucilite.interpreter.validation.excerpts import excerpt, with_shapes
from lucilite.interpreter.validation.layers import LayerComparison
from lucilite.interpreter.validation.report import Mismatch
from lucilite.models.files import write_atomically
from lucilite.models.writer import save_model

VERSION = 1


def write_reproducer(
    folder: str | os.PathLike[str], layers: LayerComparison, mismatch: Mismatch, trust_theirs: bool
) -> None:
    """`expected` are the reference's values, and `actual` those of the side that deviates."""
    stepper, last = layers.stepper, mismatch.suspects[-1]
    # Without the culprit's own outputs to show, the operators that reveal its fault come along.
    start = mismatch.suspects.index(mismatch.operator) if mismatch.cause else 0
    operators = mismatch.suspects[start:]
    keeps_state = any(map(stepper.has_state, operators))
    calls = range(0 if keeps_state else mismatch.call, mismatch.call + 1)
    values = layers.fed[mismatch.call] | layers.computed[mismatch.call]
    reads = {tensor: values[tensor] for index in operators for tensor in stepper.reads(index)}
    handles = {stepper.writer[tensor] for tensor in reads if stepper.is_handle(tensor)}
    arriving = {tensor: value for tensor, value in reads.items() if not stepper.is_handle(tensor)}
    arriving |= {i: layers.fed[mismatch.call][i] for i in arriving}
    cut = excerpt(
        with_shapes(stepper.model, values), [*sorted(handles), *operators], arriving, stepper.folded
    )

    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    save_model(cut.model, root / "model.tflite")
    described = []
    for call in calls:
        fed = layers.fed[call]
        ours = fed | layers.computed[call]
        right, wrong = (fed, ours) if trust_theirs else (ours, fed)
        outputs = stepper.results(last)
        sides = {
            "input": [fed[tensor] for tensor in cut.inputs],
            "expected": [right[tensor] for tensor in outputs],
            "actual": [wrong[tensor] for tensor in outputs],
        }
        prefix = f"call_{call}_" if len(calls) > 1 else ""
        files = {
            side: [f"{prefix}{side}_{n}.npy" for n in range(len(x))] for side, x in sides.items()
        }
        for side, arrays in sides.items():
            for name, array in zip(files[side], arrays, strict=True):
                write_atomically(root / name, npy_bytes(array))
        described.append(files)
    about = {"operator": mismatch.operator, "name": mismatch.name, "cause": mismatch.cause}
    manifest = {"version": VERSION, **about, "operators": operators, "calls": described}
    write_atomically(root / "reproducer.json", json.dumps(manifest, indent=2).encode())
