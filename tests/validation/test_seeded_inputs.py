import numpy as np
import pytest

from lucilite import ModelBuilder
from lucilite.interpreter.seeded_inputs import seeded_inputs

TABLE = np.zeros((7, 5), np.float32)
USES = {
    "gather": (lambda b, x: b.op("GATHER", TABLE, x, axis=-1), range(5)),
    "reshaped": (lambda b, x: b.op("GATHER", TABLE, b.op("RESHAPE", x, [-1])), range(7)),
    "coordinates": (lambda b, x: b.op("GATHER_ND", TABLE, x), range(5)),
    "embedding": (lambda b, x: b.op("EMBEDDING_LOOKUP", x, TABLE), range(7)),
    "one hot": (lambda b, x: b.op("ONE_HOT", x, 4, 1.0, 0.0), range(4)),
    "shifted": (lambda b, x: b.op("GATHER", TABLE, b.op("ADD", x, 3)), range(2)),
    "divisor": (lambda b, x: b.op("DIV", 9, x), range(1, 100)),
}


def values_for(use, dtype):
    builder = ModelBuilder()
    model = builder.build(use(builder, builder.input([1000, 2], dtype)))
    return seeded_inputs(model, [(1000, 2)])[0]


@pytest.mark.parametrize("name", USES)
def test_integers_cover_their_range_and_no_more(name):
    use, expected = USES[name]
    assert np.unique(values_for(use, "int32")).tolist() == list(expected)


def test_floats_follow_their_use():
    tokens = values_for(lambda b, x: b.op("GATHER", TABLE, b.op("CAST", x, dtype="int32")), "f4")
    assert np.unique(tokens).tolist() == list(range(7))
    pixels = values_for(
        lambda b, x: b.op("QUANTIZE", x, dtype="int8", quantization=(1, -128)), "f4"
    )
    assert 0 <= pixels.min() < 5 < 250 < pixels.max() <= 255
    assert values_for(lambda b, x: b.op("SQRT", x), "f4").min() >= 0
    assert values_for(lambda b, x: b.op("RELU", x), "f4").min() < 0
