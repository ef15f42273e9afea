"""Time code that is exported for this machine beside the interpreter, on one thread.

    python benchmarks/exported.py FOLDER_OR_FILE... [--shape MODEL=1,80,8]

Both are called from Python on inputs that are already in place: `NAME_run`, and `invoke`.
"""

import argparse
import runpy
import tempfile
import warnings
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from speed_page import model_files, named_shape

from lucilite import Interpreter, LuciliteError, export
from lucilite.tools.bench.timing import as_duration, time_interleaved
from lucilite.tools.seeding.seeded_inputs import seeded_inputs


def measure(path, shape, folder):
    """The exported code's speed over the interpreter's, and whether their bits are the same."""
    result = export(path, folder, name="net", shapes=[(None, shape)] if shape else [], shared=True)
    loader, interpreter = runpy.run_path(f"{folder}/net.py"), Interpreter(path, backend="cpu")
    inputs = seeded_inputs(interpreter.model, [each.shape for each in result.interface.inputs])
    details = interpreter.get_input_details()
    for each, array in zip(details, inputs, strict=True):
        interpreter.resize_tensor_input(each["index"], array.shape)
    interpreter.allocate_tensors()
    for each, array in zip(details, inputs, strict=True):
        interpreter.set_tensor(each["index"], array)
    interpreter.invoke()
    expected = [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
    model = loader["load"]()
    is_same = all(map(partial(np.array_equal, equal_nan=True), model.run(*inputs), expected))

    run = partial(loader["_library"].net_run, model._arena)
    ours, theirs = time_interleaved({"exported": run, "invoke": interpreter.invoke}, 1).values()
    print(f"{path.stem}: {as_duration(ours.median)} and {as_duration(theirs.median)}")
    return theirs.median / ours.median, is_same


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path, help=".tflite files, or folders of them")
    parser.add_argument("--shape", action="append", default=[], type=named_shape)
    given, results = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for path in model_files(given.paths):
        with tempfile.TemporaryDirectory() as folder:
            try:
                results[path.stem] = measure(path, dict(given.shape).get(path.stem), folder)
            except LuciliteError as error:
                print(f"{path.stem}: {error.summary}")
    ratios = {name: ratio for name, (ratio, _) in results.items()}
    worst, mean = min(ratios, key=ratios.get), geometric_mean(ratios.values())
    print(f"{len(ratios)} models: {mean:.2f}x; at worst {ratios[worst]:.2f}x, on {worst}")
    print("Other bits:", [name for name, (_, is_same) in results.items() if not is_same])


if __name__ == "__main__":
    main()
