import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, Observer
from tests.interpreter import samples


class Log(Observer):
    def __init__(self):
        self.entries = []

    def before(self, event):
        self.entries.append((event.subgraph, event.index, event.name, event.inputs[0].tolist()))

    def after(self, event):
        self.entries.append([output.tolist() for output in event.outputs])


def observed(model, backend, *inputs):
    log = Log()
    Interpreter(model, backend=backend, observers=[log]).run(*inputs)
    return log.entries


def test_each_operator_is_seen_before_and_after(backend):
    assert observed(samples.padded_at_run_time(), backend, [-1, 2], [[1, 0]]) == [
        *((0, 0, "RELU", [-1, 2]), [[0, 2]]),
        *((0, 1, "PAD", [0, 2]), [[0, 0, 2]]),
        *((0, 2, "MUL", [0, 0, 2]), [[0, 0, 4]]),
    ]


def test_operators_that_would_be_fused_are_seen_apart(backend):
    entries = observed(samples.chain("NEG", "RELU", "SQUARE"), backend, [1, -2, 3])
    assert entries[1::2] == [[[-1, 2, -3]], [[0, 2, 0]], [[0, 4, 0]]]


def test_operators_of_other_subgraphs_are_seen_within_their_caller(backend):
    builder = ModelBuilder()
    inner = builder.add_subgraph(samples.chain("NEG", shape=[1]))
    output = builder.op(
        "STABLEHLO_COMPOSITE", builder.input([1]), decomposition_subgraph_index=inner
    )
    assert observed(builder.build(output), backend, [2]) == [
        (0, 0, "STABLEHLO_COMPOSITE", [2]),
        (1, 0, "NEG", [2]),
        [[-2]],
        [[-2]],
    ]


def test_an_event_says_what_ran_the_operator(backend):
    seen = []

    class Backends(Observer):
        def after(self, event):
            seen.append((event.backend, event.outputs[0].tolist()))

    builder = ModelBuilder()
    total = builder.op("ADD", builder.input([1]), builder.op("NEG", [1.0]))
    Interpreter(builder.build(total), backend=backend, observers=[Backends()]).run([5])
    assert seen == [("folded", [-1]), (backend, [4])]


def test_an_observer_cannot_change_a_tensor(backend):
    class Meddler(Observer):
        def after(self, event):
            event.outputs[0][...] = 0

    interpreter = Interpreter(samples.chain("NEG"), backend=backend, observers=[Meddler()])
    with pytest.raises(ValueError, match="read-only"):
        interpreter.run(np.ones(3, np.float32))
