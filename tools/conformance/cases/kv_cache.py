"""Cases for odml.update_kv_cache and odml.update_external_kv_cache."""

from collections.abc import Sequence

import numpy as np

from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import BY_REFERENCE
from lucilite.tools.conformance.generation.operands import Input, OutputSpec
from lucilite.tools.conformance.support import GENERATIVE_AI, STORED_SHAPE, on_litert

INTERNAL, EXTERNAL = "odml.update_kv_cache", "odml.update_external_kv_cache"

on_litert(INTERNAL, refuses=GENERATIVE_AI)
on_litert(EXTERNAL, refuses=GENERATIVE_AI, bugs=STORED_SHAPE, judge=BY_REFERENCE)


def _updates(draw: Draw, length: int, count: int, firsts: Sequence[int]) -> Case:
    """One call for each first position."""
    shape = 1, count, *draw.shape(2)
    positions = [np.arange(first, first + count, dtype=np.int64) for first in firsts]
    keys, values = ([draw.values(shape, "float32") for _ in firsts] for _ in range(2))
    inputs = (Input(first, later=later) for first, *later in (positions, keys, values))
    options = {"kv_cache_max": length, "num_layers": 3, "layer_index": draw.integer(0, 2)}
    return one_operator(INTERNAL, *inputs, outputs=[OutputSpec("float32")] * 2, **options)


@cases(INTERNAL, count=3, exact=True)
def consecutive_tokens(draw: Draw, name: str, dtype: str) -> Case:
    """They fill the cache, and then slide it."""
    count = draw.integer(1, 3)
    length = count + draw.integer(0, 4)
    return _updates(draw, length, count, range(0, length + 2 * count, count))


@cases(INTERNAL, count=3, exact=True)
def skipped_and_rewritten_positions(draw: Draw, name: str, dtype: str) -> Case:
    length, count = draw.integer(4, 7), draw.integer(1, 2)
    last = length + draw.integer(0, length - count)
    return _updates(draw, length, count, [1, 0, length - count, last, last - 1])


@refusals(INTERNAL, "position 0 is before the cache")
def position_that_has_slid_out(draw: Draw, name: str, dtype: str) -> Case:
    return _updates(draw, 3, 1, [3, 0])


def _external(draw: Draw, length: int, positions: Sequence[int]) -> Case:
    row = draw.shape(2)
    caches = [draw.tensor((1, length, *row), "float32") for _ in range(2)]
    rows = [draw.tensor((1, len(positions), *row), "float32") for _ in range(2)]
    given = draw.kind()(np.array(positions, np.int32))
    outputs = [OutputSpec(shape=(1, length, *row))] * 2
    return one_operator(EXTERNAL, *caches, given, *rows, outputs=outputs)


@cases(EXTERNAL, count=4, exact=True)
def rising_positions(draw: Draw, name: str, dtype: str) -> Case:
    length = draw.integer(1, 8)
    return _external(draw, length, sorted(draw.ints(0, length - 1, draw.integer(1, 5))))


@cases(EXTERNAL, count=4, exact=True)
def padded_positions(draw: Draw, name: str, dtype: str) -> Case:
    """Nothing is written or checked from the first drop on."""
    return _external(draw, 5, draw.pick([2, 0], [1, 3, 0, 4], [2, -1, 9], [-2, 1]))


@refusals(EXTERNAL, "position 4 is outside")
def position_beyond_the_cache(draw: Draw, name: str, dtype: str) -> Case:
    return _external(draw, 4, [3, 4])
