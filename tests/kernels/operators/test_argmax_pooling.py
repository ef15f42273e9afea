import struct

import numpy as np
import pytest

from lucilite import LimitError
from tests.support.cases import Input, OutputSpec, assert_case_refused, one_operator


def image(rows):
    return np.float32(rows)[None, ..., None]


def pool(rows, *options):
    case = one_operator("MaxPoolingWithArgmax2D", Input(image(rows)), outputs=[OutputSpec()] * 2)
    return case.with_custom_options(struct.pack(f"<{len(options)}i", *options))


def unpool(values, places, *options):
    case = one_operator("MaxUnpooling2D", Input(image(values)), Input(image(places)))
    return case.with_custom_options(struct.pack(f"<{len(options)}i", *options))


@pytest.mark.parametrize("unused", [(0, 0, 0, 0), (-1, -1)])
def test_a_maximum_and_its_way_back(unused):
    pool([[1, 2], [9, 4]], 1, 2, 2, 2, 2, 0, *unused).check([image([[9]]), image([[2.1]])], 0)
    unpool([[9]], [[2.1]], 2, 2, 2, 2, 2, 0, *unused).check([image([[0, 0], [9, 0]])], 0)


def test_a_window_far_wider_than_its_input():
    """The input starts at tap 499,999."""
    pool([[1, 2]], 1, 2, 1, 10**6, 1, 0).check([image([[2]]), image([[500_000.1]])], 0)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("its padding is 0", (0, 2, 2, 2, 2, 0)),
        ("must be positive", (1, 0, 2, 2, 2, 0)),
        ("must be positive", (1, 2, 2, 2, -2, 0)),
        ("its activation is 9", (1, 2, 2, 2, 2, 9)),
    ],
)
def test_invalid_options_are_refused(message, options):
    assert_case_refused(message, pool([[1]], *options))
    assert_case_refused(message, unpool([[1]], [[0]], *options))


def test_places_outside_the_window_or_the_output_are_refused():
    assert_case_refused("place nan is outside", unpool([[1]], [[np.nan]], 2, 2, 2, 2, 2, 0))
    assert_case_refused("outside the output", unpool([[1, 2]], [[0, 0]], 2, 9, 2, 2, 2, 0))


def test_a_huge_output_exceeds_the_memory_limit():
    with pytest.raises(LimitError):
        unpool([[1]], [[0]], 2, *[2**31 - 1] * 4, 0).run()
