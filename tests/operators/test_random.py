import numpy as np
import pytest

from lucilite import Interpreter, OperatorError, run_op, serialize_model
from lucilite.interpreter.validation.matching import OPERATOR_TOLERANCE
from tests.support.cases import Fed, Output, invoke, one_operator, random_values
from tests.support.matching import assert_matches
from tests.support.oracle import litert

SEEDS = [{"seed": 1, "seed2": 0}, {"seed": -(2**40) - 5, "seed2": 2**50 + 3}]


def check_three_calls(case, backend, tolerance=0):
    interpreter = Interpreter(model_content=case.model, backend=backend)
    for (expected,) in litert.run_calls(serialize_model(case.model), [case.inputs] * 3):
        assert_matches(invoke(interpreter, case.inputs)[0], expected, tolerance)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("shape", [np.int32([3, 7]), Fed(np.int32([50, 2]))])
def test_uniform_numbers_are_literts(backend, seeds, shape):
    case = one_operator("RANDOM_UNIFORM", shape, outputs=Output("float32"), **seeds)
    check_three_calls(case, backend)


@pytest.mark.parametrize("seeds", SEEDS)
def test_normal_numbers_are_literts(backend, seeds):
    # An even count: LiteRT writes past the end of an odd one.
    case = one_operator("RANDOM_STANDARD_NORMAL", [7, 30], outputs=Output("float32"), **seeds)
    check_three_calls(case, backend, OPERATOR_TOLERANCE)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_multinomial_samples_are_literts(rng, backend, seeds, dtype):
    logits = random_values(rng, (3, 9), "float32")
    logits[0, :3], logits[1] = [np.inf, np.nan, -np.inf], -np.inf
    case = one_operator("MULTINOMIAL", Fed(logits), 13, outputs=Output(dtype), **seeds)
    check_three_calls(case, backend)


def test_without_a_seed_each_interpreter_draws_other_numbers():
    first, second = (run_op("RANDOM_STANDARD_NORMAL", [5, 5]) for _ in range(2))
    assert first.shape == (5, 5)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("algorithm", "size"), [("DEFAULT", 2), ("PHILOX", 2), ("PHILOX", 3), ("THREEFRY", 2)]
)
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_bit_generator_matches_litert(rng, algorithm, size, dtype):
    state = random_values(rng, size, "uint64")
    outputs = [Output("uint64", shape=(size,)), Output(dtype, shape=(3, 5))]
    for counter in (state[1], 2**32 - 2, 2**64 - 2):
        state[1] = counter
        name = "STABLEHLO_RNG_BIT_GENERATOR"
        one_operator(name, Fed(state), outputs=outputs, algorithm=algorithm).check()


def test_refusals():
    with pytest.raises(OperatorError, match=r"would have shape \[-1\]"):
        run_op("RANDOM_UNIFORM", [-1])
    with pytest.raises(OperatorError, match="have no class"):
        run_op("MULTINOMIAL", np.ones((2, 0), np.float32), np.int32(1))
    with pytest.raises(OperatorError, match="must have 2 elements"):
        run_op("STABLEHLO_RNG_BIT_GENERATOR", np.ones(3, np.uint64), algorithm="THREEFRY")
