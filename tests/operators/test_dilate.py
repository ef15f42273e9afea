import numpy as np
import pytest

from tests.support.cases import (
    one_operator,
    random_shape,
)
from tests.support.moving import (
    COMMON,
    HALVES,
    alike,
    assert_refused,
    random_data,
)


def dilate_case(rng, dtype):
    x = random_data(rng, random_shape(rng, rng.integers(1, 5), 4), dtype)
    return one_operator("DILATE", x, rng.integers(1, 4, x.values.ndim, np.int32), alike(rng, x, ()))


def stablehlo_pad_case(rng, dtype):
    x = random_data(rng, random_shape(rng, rng.integers(1, 4)), dtype)
    low, high = rng.integers(-4, 5, (2, x.values.ndim))
    gaps = rng.integers(0, 3, x.values.ndim)
    options = {"edge_padding_low": low, "edge_padding_high": high, "interior_padding": gaps}
    return one_operator("STABLEHLO_PAD", x, alike(rng, x, ()), **options)


@pytest.mark.parametrize("make", [dilate_case, stablehlo_pad_case])
@pytest.mark.parametrize("dtype", [*COMMON, *HALVES, "float64", "uint16", "uint32", "bool"])
def test_matches_litert(rng, make, dtype):
    for _ in range(5):
        make(rng, dtype).check(tolerance=0)


def test_refusals():
    assert_refused(r"dilations \[0\] must be positive", "DILATE", [1], [0], 0)
    edges = {"edge_padding_low": [0], "edge_padding_high": [0]}
    assert_refused("needs 1 entries", "STABLEHLO_PAD", [1], 0, **edges)
    assert_refused("not be negative", "STABLEHLO_PAD", [1], 0, interior_padding=[-1], **edges)
