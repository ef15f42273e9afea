from dataclasses import replace

import numpy as np
import pytest

from lucilite import ModelBuilder, ModelError, load_model, serialize_model
from lucilite.models import ElementType, Tensor
from lucilite.models.graph import SparseLevel, Sparsity
from lucilite.models.sparsity import dense_values
from tests.models.samples import holding, plain
from tests.support.cases import Case


def sparse_tensor(dense, order, blocks, compressed, index_type=np.int32):
    """`blocks` gives block sizes by axis, and `compressed` the levels that leave zeros out."""
    split = [
        n
        for i, size in enumerate(dense.shape)
        for n in (size // blocks.get(i, 1), blocks.get(i, 1))
    ]
    axes = [*range(0, len(split), 2), *(2 * axis + 1 for axis in blocks)]
    blocked = np.moveaxis(dense.reshape(split), axes, range(len(axes)))
    parts, levels = [blocked.reshape(blocked.shape[: len(axes)]).transpose(order)], []
    for level in range(len(order)):
        kept = [
            [i for i, x in enumerate(part) if level not in compressed or x.any()] for part in parts
        ]
        if level in compressed:
            segments = np.cumsum([0, *map(len, kept)]).astype(index_type)
            levels.append(SparseLevel(0, segments, np.concatenate(kept).astype(index_type)))
        else:
            levels.append(SparseLevel(len(parts[0])))
        parts = [part[i] for part, indices in zip(parts, kept, strict=True) for i in indices]
    sparsity = Sparsity(order, tuple(blocks), tuple(levels))
    return Tensor("", ElementType.FLOAT32, dense.shape, np.array(parts), sparsity=sparsity)


@pytest.mark.parametrize("index_type", [np.int32, np.uint16, np.uint8])
@pytest.mark.parametrize(
    ("shape", "order", "blocks", "compressed"),
    [
        ((4, 6), (0, 1), {}, {1}),
        ((4, 6), (1, 0), {}, {0, 1}),
        ((4, 6), (0, 1, 2), {1: 3}, {1}),
        ((4, 6), (0, 1, 2, 3), {0: 2, 1: 2}, {1}),
        ((3, 2, 2, 4), (0, 1, 2, 3), {}, {3}),
    ],
)
def test_sparse_weights_round_trip_and_expand_as_in_litert(
    rng, shape, order, blocks, compressed, index_type
):
    dense = (rng.integers(1, 9, shape) * (rng.random(shape) < 0.3)).astype(np.float32)
    builder = ModelBuilder()
    weights = builder.add_tensor(sparse_tensor(dense, order, blocks, compressed, index_type))
    total = builder.op("ADD", builder.input(shape), builder.op("DENSIFY", weights, shape=shape))
    model = builder.build(total)
    again = load_model(serialize_model(model))
    assert plain(again) == plain(model)
    np.testing.assert_array_equal(dense_values(again.subgraphs[0].tensors[0]), dense)
    Case(again, [np.zeros_like(dense)]).check(tolerance=0)


def rows(segments, indices, size=2):
    return {"levels": (SparseLevel(size), SparseLevel(0, np.int32(segments), np.int32(indices)))}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"traversal_order": (0, 0)}, "traversal order"),
        (
            {"traversal_order": (0, 1, 2), "block_map": (5,), "levels": (SparseLevel(1),) * 3},
            "block map",
        ),
        (
            {"traversal_order": (0, 1, 2), "block_map": (1,), "levels": (SparseLevel(3),) * 3},
            "do not divide",
        ),
        (rows([0, 1, 2], [0, 1], size=3), "dense level of 3"),
        (rows([0, 1], [0, 1]), "segments are too few"),
        (rows([0, 2, 1], [0, 1]), "out of order"),
        (rows([0, 1, 2], [0]), "indices are too few"),
        (rows([0, 1, 2], [0, 2]), "out of range"),
        (rows([0, 1, 2], [-1, 1]), "out of range"),
        (rows([0, 1, 3], [0, 0, 1]), "need 12 bytes; it has 8"),
    ],
)
def test_a_description_that_contradicts_itself_is_refused(changes, message):
    tensor = sparse_tensor(np.eye(2, dtype=np.float32), (0, 1), {}, {1})
    damaged = replace(tensor, sparsity=replace(tensor.sparsity, **changes))
    with pytest.raises(ModelError, match=message):
        load_model(serialize_model(holding(damaged)))
