import pickle

import numpy as np
import pytest

from lucilite import Interpreter, LimitError, Limits, ModelBuilder, OperatorError, edit
from tests.support.cases import Input, OutputSpec, assert_case_refused, one_operator


def cache_model(layers=(0,), length=3, tokens=1, **options):
    """Each layer gets the same keys, and their negatives as values."""
    builder, outputs = ModelBuilder(), []
    positions, keys = builder.input([tokens], "int64"), builder.input([1, tokens, 1, 1])
    for layer in layers:
        outputs += (caches := [builder.tensor(None, "float32") for _ in range(2)])
        inputs = positions, keys, builder.op("NEG", keys)
        settings = {"kv_cache_max": length, "layer_index": layer, **options}
        builder.add_operator("odml.update_kv_cache", inputs, caches, **settings)
    return builder.build(*outputs)


def write(runner, position, *rows):
    positions = np.arange(len(rows), dtype=np.int64) + position
    keys, values = runner.run(positions, np.float32(rows).reshape(1, -1, 1, 1))[-2:]
    assert (values == -keys).all()
    return keys.ravel().tolist()


@pytest.fixture
def slid(backend):
    """A cache that holds the positions 1 to 3."""
    interpreter = Interpreter(cache_model(), backend=backend)
    assert write(interpreter, 1, 5) == [0, 5, 0]
    assert write(interpreter, 3, 6) == [5, 0, 6]
    return interpreter


@pytest.mark.parametrize("position", [0, -1, -(2**63)])
def test_a_position_that_has_slid_out_is_refused_and_changes_nothing(slid, position):
    with pytest.raises(OperatorError, match=f"position {position} is .* positions 1 to 3"):
        write(slid, position, 9)
    assert write(slid, 2, 7) == [5, 7, 6]


@pytest.mark.parametrize("position", [7, 2**31 + 2, 2**63 - 1])
def test_a_distant_position_slides_every_row_out(slid, position):
    assert write(slid, position, 9)[2] == 9
    assert write(slid, position - 2, 8)[::2] == [8, 9]
    with pytest.raises(OperatorError, match="is before the cache"):
        write(slid, position - 3, 9)


def test_reset_all_variables_empties_the_cache(slid):
    slid.reset_all_variables()
    assert write(slid, 0, 7) == [7, 0, 0]


def test_the_cache_outlasts_new_input_shapes(slid):
    for index, shape in zip(slid.model.subgraphs[0].inputs, [(2,), (1, 2, 1, 1)], strict=True):
        slid.resize_tensor_input(index, shape)
    assert write(slid, 4, 7, 8) == [6, 7, 8]


def test_a_pickle_has_a_cache_of_its_own(slid):
    restored = pickle.loads(pickle.dumps(slid))
    assert write(restored, 4, 7) == [0, 6, 7]
    assert write(slid, 2, 8) == [5, 8, 6]


def test_a_stream_has_a_cache_of_its_own(slid):
    stream = slid.stream()
    assert write(stream, 0, 7) == [7, 0, 0]
    stream.reset()
    assert write(stream, 1, 8) == [0, 8, 0]
    assert write(slid, 2, 9) == [5, 9, 6]


def test_a_cut_keeps_earlier_updates_of_the_same_layer_only():
    for layers, updates in ([0, 0], 2), ([0, 1], 1):
        model = cache_model(layers)
        (graph,) = edit(model, outputs=model.subgraphs[0].outputs[2:]).subgraphs
        assert sum(each.is_custom for each in graph.operators) == updates


def test_the_default_length():
    assert len(write(Interpreter(cache_model(length=0), backend="reference"), 0, 1)) == 2048


def test_invalid_options_are_refused():
    with pytest.raises(OperatorError, match="layer_index is 2, but num_layers is 2"):
        Interpreter(cache_model([2], num_layers=2)).allocate_tensors()
    with pytest.raises(OperatorError, match="it writes 4 rows; its cache takes 1 to 3"):
        Interpreter(cache_model(tokens=4)).allocate_tensors()


def test_all_layers_count_against_the_memory_limit(backend):
    def allocate(layers):
        model, limits = cache_model(layers, length=2**16), Limits(memory=2**22)
        Interpreter(model, backend=backend, limits=limits).allocate_tensors()

    allocate([0])
    with pytest.raises(LimitError, match="with its state"):
        allocate(range(9))


def external(position):
    cache, row = np.ones((1, 3, 1, 1), np.float32), np.full((1, 1, 1, 1), 5, np.float32)
    inputs = map(Input, (cache, 2 * cache, np.int32([position]), row, -row))
    return one_operator("odml.update_external_kv_cache", *inputs, outputs=[OutputSpec()] * 2)


def test_a_row_of_an_external_cache():
    external(1).check(np.float32([[1, 5, 1], [2, -5, 2]]).reshape(2, 1, 3, 1, 1))


@pytest.mark.parametrize("position", [-1, 3, 2**31 - 1])
def test_a_position_outside_an_external_cache_is_refused(position, backend):
    assert_case_refused(f"position {position} is outside", external(position), backend)
