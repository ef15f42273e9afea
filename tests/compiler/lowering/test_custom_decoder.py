"""The custom operators for attention and caches compile to what their builtin forms do."""

import numpy as np
import pytest

from lucilite import Interpreter, save_model
from lucilite.kernels.primitives import Assign, Attention, Copy
from tests.compiler.lowering.checks import check_calls, compiled, floats
from tests.support.decoders import DEPTH, LENGTH, custom_decoder
from tests.support.matching import assert_matches
from tests.support.plans import planned

HEADS, GROUPS = 4, 2
CACHE_SHAPE = 1, LENGTH, GROUPS, DEPTH


def step(rng, first, tokens, is_external=False):
    positions = np.arange(first, first + tokens, dtype=np.int32 if is_external else np.int64)
    rows = (floats(rng, 1, tokens, heads, DEPTH) for heads in (HEADS, GROUPS, GROUPS))
    mask = np.float32([[np.where(np.arange(LENGTH) <= positions[:, None], 0, -np.inf)]])
    return positions, *rows, mask, *(floats(rng, *CACHE_SHAPE) for _ in range(2 * is_external))


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("tokens", [1, 20])
def test_attention_reads_caches_that_are_updated_in_place(rng, tokens, is_external):
    model = custom_decoder(tokens, HEADS, GROUPS, is_external)
    _, always_run = planned(compiled(model))  # Sliding is within a loop that rarely runs.
    assert sum(isinstance(each, Attention) for each in always_run) == 1
    copied = [each.target.size for each in always_run if isinstance(each, Copy | Assign)]
    assert max(copied) < np.prod(CACHE_SHAPE)
    firsts = 0, LENGTH - tokens, 7 if is_external else LENGTH
    check_calls(model, *(step(rng, first, tokens, is_external) for first in firsts))


def test_a_stored_plan_keeps_its_caches(rng, tmp_path):
    save_model(custom_decoder(1, HEADS, GROUPS, is_external=False), path := tmp_path / "m.tflite")
    calls = [step(rng, first, 1) for first in (0, LENGTH)]
    results = []
    for backend in "reference", "cpu", "cpu":
        interpreter = Interpreter(path, backend=backend)
        results.append(np.stack([interpreter.run(*call)[0] for call in calls]))
        assert_matches(results[-1], results[0])
