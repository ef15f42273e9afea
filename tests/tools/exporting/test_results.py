"""Exported code gives the reference's results on every target."""

import numpy as np
import pytest

from lucilite import Interpreter, export
from lucilite.tools.oracle.matching import MODEL_TOLERANCE
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from tests.tools.exporting import checks, samples
from tests.tools.exporting.systems import LINUX, output_of, run_exported, tool

# Between them: int8, uint8, int16, float and hybrid layers, loops and both kinds of state.
PUBLIC_MODELS = "wake_okay_nabu_int8 keyword_svdf_int8 ambiq_lstm_16x8 precise_gru tiny_kws_hybrid"
OPERATORS = "TOPK_V2 NON_MAX_SUPPRESSION_V5 RFFT2D GATHER_ND FLOOR_DIV SIN MAXIMUM MEAN QUANTIZE"


def results_of(target, folder, **models):
    """Link all the models into one program. Each keyword gives a model and its calls."""
    exports = [
        export(model, folder, name=name, target=target, shapes=[(None, x.shape) for x in calls[0]])
        for name, (model, calls) in models.items()
    ]
    for each in exports:
        checks.assert_needs_no_runtime(each)
    results = run_exported(target, exports, [calls for _, calls in models.values()])
    return dict(zip(models, results, strict=True))


def test_state_loops_checks_and_unusual_outputs(target, tmp_path, rng):
    cache, row = rng.random((64, 256), np.float32), rng.random((1, 256), np.float32)
    table = np.arange(6, dtype=np.int64).reshape(2, 3) << 40
    results = results_of(
        target,
        tmp_path,
        delayed=(samples.delayed(), [[np.float32([4, 5, 6])], [np.float32([0, 0, 0])]]),
        doubling=(samples.doubling(), [[np.float32([x])] for x in (3, 100)]),
        lookup=(samples.lookup(), [[np.int32([x])] for x in (2, 3, 0)]),
        cache=(samples.cache_update(), [[cache, row, np.int32([9, 0])]]),
        nothing=(samples.nothing_to_compute(), [[table]]),
    )
    cache[9] = row[0]
    expected = {
        "delayed": [[[1, 2, 3]], [[4, 5, 6]]],
        "doubling": [[[192]], [[100]]],
        "lookup": [[[7]], 1, [[5]]],
        "cache": [[cache]],
        "nothing": [[table, [2, 3], table]],
    }
    np.testing.assert_equal(results, expected)


def test_rounding_and_float16_need_no_library(target, tmp_path, rng):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact = halves[np.isfinite(halves)].astype(np.float32)
    ties = (exact[:-1] + exact[1:]) / 2
    near_ties = [np.nextafter(ties, side)[ties != 0] for side in np.float32([-np.inf, np.inf])]
    others = np.float32([np.inf, -np.inf, np.nan, 65520, 3e38, 2**23 - 0.5, 2**23 + 1, -(2**24)])
    x = np.concatenate([exact, ties, *near_ties, others])
    ((actual,),) = results_of(target, tmp_path, f=(samples.float_functions(), [[x]])).values()
    expected = Interpreter(model_content=samples.float_functions(), backend="reference").run(x)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
        assert (np.signbit(ours) == np.signbit(theirs))[~np.isnan(x)].all()


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_the_demo_matches_the_interpreter(target, precision, tmp_path):
    interpreter = Interpreter(samples.DEMO.replace("int8", precision))
    calls = [seeded_inputs(interpreter.model, [(1, 21, 30, 3)]) for _ in range(2)]
    if precision == "float32":
        calls[1][0][0, 10, 10] = 1e3  # Winograd's method computes this patch directly.
    (actual,) = results_of(target, tmp_path, demo=(interpreter.model, calls)).values()
    allowed = 0 if target == "host" else MODEL_TOLERANCE
    assert checks.worst_error(actual, [interpreter.run(*each) for each in calls]) <= allowed


@pytest.mark.parametrize(
    ("system", "cpu", "instruction"),
    [("x86_64-linux", "avx-vnni", b"vpdpbusd"), ("aarch64-linux", "neon-dot", b"sdot")],
)
def test_cpu_picks_another_instruction_set(system, cpu, instruction, tmp_path):
    disassemble, found = [tool(f"{LINUX[system][0]}-objdump"), "-d", tmp_path / "m.o"], []
    for choice in None, cpu:
        shapes = [(None, (1, 1, 1, 3))]
        export(samples.DEMO, tmp_path, name="m", target=system, cpu=choice, shapes=shapes)
        found.append(instruction in output_of(disassemble))
    assert found == [False, True]


@pytest.fixture(scope="module")
def public_models(corpus):
    models = [checks.PublicModel(corpus, name) for name in PUBLIC_MODELS.split()]
    return [(model, model.expected()) for model in models]


@pytest.mark.slow
def test_public_models_match_litert_over_three_calls(target, public_models, tmp_path):
    exports = [model.exported(tmp_path, target) for model, _ in public_models]
    calls = [model.calls for model, _ in public_models]
    for compiler in ["gcc", "clang"][: 1 if target == "wasm" else 2]:
        results = run_exported(target, exports, calls, compiler)
        for (model, expected), actual in zip(public_models, results, strict=True):
            assert checks.worst_error(actual, expected) <= MODEL_TOLERANCE, model.name


@pytest.mark.slow
@pytest.mark.parametrize("target", ["armv7-linux", "wasm"], indirect=True)
def test_each_kind_of_routine_works_with_32_bit_addresses(target, tmp_path):
    failing, count = checks.failing_cases(OPERATORS.split(), target, tmp_path, most=2)
    assert failing == []
    assert count >= len(OPERATORS.split())
