"""What ten times the pixels, or ten times the operators, costs in time and in memory.

    python benchmarks/scaling.py

Each figure covers loading, planning and one call. Time is processor time, the best of three, with
the code already compiled: a fixed cost would hide growth. Memory is the peak under tracemalloc.
"""

import argparse
import gc
import time
import tracemalloc
from functools import partial
from importlib.resources import files

import numpy as np

from lucilite import Interpreter, ModelBuilder, load_model, serialize_model
from lucilite.interpreter.bench.timing import as_duration
from lucilite.interpreter.seeded_inputs import seeded_inputs
from lucilite.models.limits import spell_bytes

SHAPE = (1, 8, 8, 8)
WEIGHTS, BIAS = np.full((8, 3, 3, 8), 1 / 72, np.float32), np.zeros(8, np.float32)


def convolve(builder, x):
    return builder.op("CONV_2D", x, WEIGHTS, BIAS, padding="SAME", stride_h=1, stride_w=1)


def chain_of_convolutions(builder, x, count):
    for _ in range(count):
        x = convolve(builder, x)
    return [x]


def chain_that_fuses(builder, x, count):
    for _ in range(count // 2):
        x = builder.op("ABS", builder.op("NEG", x))
    return [x]


def nested_skips(builder, x, count):
    """As in a U-Net, half of the tensors are alive at once."""
    skips = []
    for _ in range(count // 2):
        skips.append(x := convolve(builder, x))
    for skip in reversed(skips):
        x = builder.op("MAXIMUM", x, skip)
    return [x]


def branches_joined(builder, x, count):
    return [builder.op("CONCATENATION", *(convolve(builder, x) for _ in range(count)), axis=0)]


def inputs_and_outputs(builder, x, count):
    return [builder.op("ADD", x, builder.input(SHAPE)) for _ in range(count)]


def shapes_from_data(builder, x, count):
    shape = builder.op("ABS", builder.input([0], "int32"))
    sizes = builder.op("CONCATENATION", shape, list(SHAPE), axis=0)
    for _ in range(count // 2):
        x = builder.op("NEG", builder.op("RESHAPE", x, sizes))
    return [x]


GRAPHS = [
    chain_of_convolutions,
    chain_that_fuses,
    nested_skips,
    branches_joined,
    inputs_and_outputs,
    shapes_from_data,
]


def with_operators(graph, count):
    builder = ModelBuilder()
    model = builder.build(*graph(builder, builder.input(SHAPE), count))
    main = model.subgraphs[0]
    return model, [main.tensors[index].shape for index in main.inputs]


def with_pixels(name, count):
    """Both sides grow, by as near to the same factor as whole numbers allow."""
    model = load_model(files("lucilite.models.examples") / f"{name}.tflite")
    return model, [(1, *{1: (120, 200), 10: (400, 600)}[count], 3)]


def cost(model, shapes, backend):
    content, inputs = serialize_model(model), seeded_inputs(model, shapes)

    def load_and_run():
        interpreter = Interpreter(model_content=content, backend=backend)
        interpreter.run(*inputs)
        return interpreter

    def seconds():
        gc.collect()
        start = time.process_time()
        load_and_run()
        return time.process_time() - start

    holding_the_code = load_and_run()
    best = min(seconds() for _ in range(3))
    tracemalloc.start()
    load_and_run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del holding_the_code
    return best, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--operators", type=int, default=200, help="in the smaller graphs")
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()

    demos = ("upscale3x_float32", "upscale3x_int8")
    cases = {f"pixels: {name}": (partial(with_pixels, name), 1) for name in demos}
    for graph in GRAPHS:
        name = graph.__name__.replace("_", " ")
        cases[f"operators: {name}"] = partial(with_operators, graph), arguments.operators
    for name, (make, size) in cases.items():
        (time_1, bytes_1), (time_10, bytes_10) = (
            cost(*make(size * factor), arguments.backend) for factor in (1, 10)
        )
        times = f"{as_duration(time_1):>9} -> {as_duration(time_10):>8} {time_10 / time_1:5.1f}x"
        sizes = (
            f"{spell_bytes(bytes_1):>12} -> {spell_bytes(bytes_10):>10} {bytes_10 / bytes_1:5.1f}x"
        )
        print(f"{name:34}{times}{sizes}", flush=True)


if __name__ == "__main__":
    main()
