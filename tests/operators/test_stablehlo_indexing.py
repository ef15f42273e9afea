import numpy as np
import pytest

from lucilite import ModelBuilder, OperatorError
from tests.support.cases import (
    Case,
    Fed,
    Output,
    one_operator,
    random_shape,
    random_values,
)
from tests.support.moving import (
    COMMON,
    assert_refused,
    random_data,
)

NUMBERS = [*COMMON, "float16", "float64", "uint16", "uint32", "uint64", "bool"]


def _windows(rng):
    """An input's shape, window sizes, indices, the packed shape, and the four axis options."""
    shape = random_shape(rng, rng.integers(1, 4))
    dropped = np.flatnonzero(rng.random(len(shape)) < 0.4)
    sizes = rng.integers(shape) + 1
    sizes[dropped] = 1
    starts = rng.permutation(len(shape))[: rng.integers(len(shape)) + 1]
    batch, window = random_shape(rng, rng.integers(1, 3), 3), np.delete(sizes, dropped)
    vector_axis = rng.integers(len(batch) + 1)
    index_shape = np.insert(batch, vector_axis, len(starts))
    if vector_axis == len(batch) and len(starts) == 1:
        index_shape = batch
    indices = rng.integers(-1, 5, index_shape, rng.choice(["int32", "int64"]))
    is_window = rng.permutation(len(batch) + len(window)) < len(window)
    packed = np.empty(len(is_window), int)
    packed[is_window], packed[~is_window] = window, batch
    return shape, sizes, indices, packed, (np.flatnonzero(is_window), dropped, starts, vector_axis)


def gather_case(rng, dtype):
    shape, sizes, indices, packed, axes = _windows(rng)
    names = "offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim"
    options = dict(zip(names, axes, strict=True), slice_sizes=sizes)
    inputs = random_data(rng, shape, dtype), Fed(indices)
    return one_operator("STABLEHLO_GATHER", *inputs, outputs=Output(shape=packed), **options)


def scatter_case(rng, dtype, update):
    shape, _, indices, packed, axes = _windows(rng)
    names = "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"
    options = dict(zip((*names, "index_vector_dim"), axes, strict=True))
    body, builder = ModelBuilder(), ModelBuilder()
    old, new = body.input([], dtype), body.input([], dtype)
    subgraph = builder.add_subgraph(body.build(body.op(update, old, new) if update else new))
    arrays = [random_values(rng, shape, dtype), indices, random_values(rng, packed, dtype)]
    inputs = [builder.input(array.shape, array.dtype) for array in arrays]
    result = builder.op(
        "STABLEHLO_SCATTER", *inputs, update_computation_subgraph_index=subgraph, **options
    )
    return Case(builder.build(result), arrays)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_gather_matches_litert(rng, dtype):
    for _ in range(4):
        gather_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_scatter_matches_litert(rng, dtype):
    for update in ("", "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        scatter_case(rng, dtype, update and f"STABLEHLO_{update}").check(tolerance=0)


def test_another_kind_of_update_is_refused(rng):
    with pytest.raises(OperatorError, match="subgraph 1 runs SUB; accepted: nothing, or one of"):
        scatter_case(rng, "float32", "SUB").run()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slice_sizes": [4]}, "does not fit in"),
        ({"offset_dims": [2]}, "distinct, rising and below 2"),
        ({"start_index_map": [0, 0]}, "must hold a start for each"),
        ({"collapsed_slice_dims": [0]}, "as many as the axes"),
    ],
)
def test_axes_that_do_not_fit_are_refused(change, message):
    fitting = {
        "offset_dims": [1],
        "start_index_map": [0],
        "index_vector_dim": 1,
        "slice_sizes": [2],
    }
    assert_refused(message, "STABLEHLO_GATHER", [1, 2, 3], [[0]], **fitting | change)
