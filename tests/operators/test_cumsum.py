import numpy as np
import pytest

from tests.support.cases import one_operator, random_input, random_output, random_shape

pytestmark = [pytest.mark.parametrize(flag, [False, True]) for flag in ("exclusive", "reverse")]


def random_cumsum(rng, dtype, rank, **options):
    x = random_input(rng, random_shape(rng, rank, 8), dtype)
    axis = np.int32(rng.integers(-rank, rank))
    return one_operator("CUMSUM", x, axis, outputs=random_output(rng, dtype, 0.3), **options)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_matches_litert(rng, dtype, exclusive, reverse):
    for rank in range(1, 5):
        random_cumsum(rng, dtype, rank, exclusive=exclusive, reverse=reverse).check()


def test_int8_matches_micro(rng, exclusive, reverse):
    random_cumsum(rng, "int8", 4, exclusive=exclusive, reverse=reverse).check_micro()
