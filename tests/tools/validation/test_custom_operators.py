"""`validate` judges the custom operators that LiteRT's reference lacks or gets wrong."""

import numpy as np
import pytest

from lucilite import validate
from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.conformance.generation.catalog import recipes_for
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from tests.support.decoders import LENGTH, custom_decoder
from tests.support.oracle import litert

ATTENTION = "odml.scaled_dot_product_attention"


def status(model, **settings):
    return validate(model, backend="reference", oracle=litert, **settings).status


def model_of(operator, topic):
    return next(x for x in recipes_for(operator) if x.topic == topic).make()[0].model


def off_by_one(name):
    class OffByOne(builtin_kernels()[name]):
        def execute(self, *inputs):
            results = super().execute(*inputs)
            return [x + 1 for x in results] if isinstance(results, list) else results + 1

    return {name: OffByOne}


@pytest.mark.parametrize(
    ("operator", "topic"),
    [
        ("aeq.hadamard_rotation", "rotated_runs"),
        ("NumericVerify", "unchecked_errors"),
        (ATTENTION, "one_query"),
        (ATTENTION, "several_queries_and_heads"),
        ("odml.update_kv_cache", "consecutive_tokens"),
        ("odml.update_external_kv_cache", "rising_positions"),
        ("MaxPoolingWithArgmax2D", "pool_and_unpool"),
        ("MaxUnpooling2D", "given_places"),
        ("Convolution2DTransposeBias", "mediapipe_windows"),
    ],
)
def test_a_right_kernel_agrees_and_a_wrong_one_differs(operator, topic):
    model = model_of(operator, topic)
    assert status(model) == "agrees"
    assert status(model, kernels=off_by_one(operator)) == "differs"


def test_an_operator_that_litert_cannot_judge_is_not_compared():
    assert status(model_of("Resampler", "warped_images")) == "not compared"


@pytest.mark.parametrize("is_external", [False, True])
def test_seeded_positions_are_consecutive_and_the_mask_follows_them(is_external):
    model = custom_decoder(5, 2, 1, is_external)
    graph = model.subgraphs[0]
    inputs = seeded_inputs(model, [graph.tensors[index].shape for index in graph.inputs])
    positions, mask = inputs[0], inputs[4][0, 0]
    assert np.diff(positions).tolist() == [1] * 4
    assert np.array_equal(mask == 0, np.arange(LENGTH) <= positions[:, None])
