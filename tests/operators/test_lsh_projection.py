import numpy as np
import pytest

from lucilite import OperatorError, run_op
from tests.support.cases import Fed, Output, one_operator, random_values


def lsh_case(rng, rows, kind, is_weighted=False, bits=16):
    seeds = random_values(rng, (4, bits), "float32")
    weights = [random_values(rng, len(rows), "float32")] if is_weighted else []
    inputs = [seeds, Fed(rows), *weights]
    return one_operator("LSH_PROJECTION", *inputs, outputs=Output("int32"), type=kind)


@pytest.mark.parametrize("width", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300])
def test_the_hash_matches_litert_on_both_sides_of_each_change_of_method(rng, width):
    lsh_case(rng, random_values(rng, (5, width), "uint8"), "DENSE").check()


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "string"])
@pytest.mark.parametrize("kind", ["SPARSE", "DENSE"])
@pytest.mark.parametrize(("is_weighted", "bits"), [(False, 3), (True, 31), (True, 32)])
def test_lsh_projection_matches_litert(rng, dtype, kind, is_weighted, bits):
    words = np.array([b"some", b"short", b"words"], object)
    rows = words if dtype == "string" else random_values(rng, (6, 2), dtype)
    lsh_case(rng, rows, kind, is_weighted, bits).check()


def test_more_than_32_bits_are_refused():
    with pytest.raises(OperatorError, match="more than 32 bits"):
        run_op("LSH_PROJECTION", np.ones((1, 33), np.float32), [1], type="DENSE")
