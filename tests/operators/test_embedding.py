import numpy as np
import pytest

from lucilite import ModelBuilder
from lucilite.models.element_type import ElementType
from lucilite.models.graph import BlockQuantization, Tensor
from tests.support.cases import (
    Case,
    Constant,
    Fed,
    Output,
    one_operator,
    random_input,
    random_shape,
    random_values,
)
from tests.support.moving import (
    COMMON,
    assert_refused,
)


def _ids(rng, rows):
    return Fed(rng.integers(0, rows, 9, np.int32))


def lookup_case(rng, dtype):
    table = random_input(rng, (5, *random_shape(rng, rng.integers(1, 3))), dtype, kind=Constant)
    return one_operator(
        "EMBEDDING_LOOKUP", _ids(rng, 5), table, outputs=Output(dtype, table.quantization)
    )


def hybrid_lookup_case(rng, dtype, output, scale_count):
    scales = rng.uniform(0.01, 2, scale_count)
    table = Constant(random_values(rng, (5, 3, 4), dtype), (scales, 0), dtype)
    return one_operator("EMBEDDING_LOOKUP", _ids(rng, 5), table, outputs=Output(output))


def blockwise_lookup_case(rng, dtype, output):
    builder = ModelBuilder()
    scales = builder.constant(rng.uniform(0.01, 2, (5, 3)), "float16")
    blocks = BlockQuantization(scales.index, None, 32)
    values = random_values(rng, (5, 96), dtype)
    table = Tensor("table", ElementType.of(dtype), values.shape, values, block_quantization=blocks)
    ids = builder.input([9], "int32")
    rows = builder.op("EMBEDDING_LOOKUP", ids, builder.add_tensor(table), dtype=output)
    return Case(builder.build(rows), [_ids(rng, 5).values])


def sparse_lookup_case(rng, combiner, rank):
    dense_shape = np.int32(random_shape(rng, rank, 4))
    indices = np.int32(sorted(rng.integers(0, dense_shape, (9, rank)).tolist()))
    weights = Fed(rng.uniform(0.1, 2, 9).astype(np.float32))
    inputs = (
        _ids(rng, 5),
        Fed(indices),
        dense_shape,
        weights,
        random_values(rng, (5, 2, 3), "float32"),
    )
    return one_operator(
        "EMBEDDING_LOOKUP_SPARSE", *inputs, outputs=Output("float32"), combiner=combiner
    )


@pytest.mark.parametrize("dtype", [*COMMON, "float16"])
def test_plain_rows(rng, dtype):
    lookup_case(rng, dtype).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int4", "int2"])
@pytest.mark.parametrize("output", ["float32", "float16"])
@pytest.mark.parametrize("scale_count", [1, 5])
def test_dequantized_rows(rng, dtype, output, scale_count):
    hybrid_lookup_case(rng, dtype, output, scale_count).check(tolerance=0)


@pytest.mark.parametrize("dtype", ["int4", "int2"])
@pytest.mark.parametrize("output", ["float32", "float16"])
def test_blockwise_rows(rng, dtype, output):
    blockwise_lookup_case(rng, dtype, output).check(tolerance=0)


@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sparse_lookup(rng, combiner, rank):
    sparse_lookup_case(rng, combiner, rank).check(tolerance=0)


def test_refusals():
    table = np.ones((2, 3), np.int8)
    assert_refused("index 2 is out of range", "EMBEDDING_LOOKUP", [2], table)
    assert_refused("at least two axes", "EMBEDDING_LOOKUP", [0], table[0])
    assert_refused("zero points of 0", "EMBEDDING_LOOKUP", [0], table, quantization=[None, (1, 3)])
    by_column = [None, ([1, 2, 3], 0, 1)]
    assert_refused("one for each row", "EMBEDDING_LOOKUP", [0], table, quantization=by_column)
