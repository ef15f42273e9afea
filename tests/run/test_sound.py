from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.run.samples import echo, running_sum, save_wav, softmax, with_metadata

SAMPLES = [0, 0.5, -0.25, -1]


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("encoding", ["uint8", "int16", "int24", "int32", "float32", "float64"])
def test_encodings(run, encoding, extensible):
    path = save_wav("x.WAV", SAMPLES, encoding=encoding, extensible=extensible)
    assert run(echo([-1, -1, 1]), path, "--json").values().tolist() == [[[x] for x in SAMPLES]]


def test_integer_inputs(run):
    path = save_wav("x.wav", SAMPLES)
    assert run(echo([4], "int16"), path, "--json").values().tolist() == [0, 16384, -8192, -32768]
    assert run(echo([4], "int8", (0.01, 5)), path, "--json").values().tolist() == [5, 55, -20, -95]


def test_channels(run):
    path = save_wav("x.wav", [[0, 0.5], [0.25, 0.75], [-1, 0]])
    interleaved = with_metadata(echo([-1]), [{"sound": {"channels": 2}}])
    for model, expected in [
        (echo([3]), [0.25, 0.5, -0.5]),
        (echo([-1, 2]), [[0, 0.5], [0.25, 0.75], [-1, 0]]),
        (echo([1, 2, -1]), [[[0, 0.25, -1], [0.5, 0.75, 0]]]),
        (interleaved, [0, 0.5, 0.25, 0.75, -1, 0]),
    ]:
        assert run(model, path, "--json").values().tolist() == expected


def test_resampling_keeps_a_tone_and_drops_what_would_alias(run):
    def tone(hertz, rate):
        return 0.4 * np.sin(2 * np.pi * hertz * np.arange(rate // 10) / rate)

    path = save_wav("x.wav", tone(440, 44100) + tone(10_000, 44100), 44100)
    stated = with_metadata(echo([-1]), [{"sound": {"sample_rate": 16000}}])
    for finished in run(stated, path, "--json"), run(echo([-1]), path, "--rate", 16000, "--json"):
        assert_allclose(finished.values(), tone(440, 16000), atol=1e-4)
        assert "resampled 44100 Hz to 16000 Hz" in finished.err


def test_windows_share_their_state(run):
    finished = run(running_sum(2), save_wav("x.wav", [0.25, 0.5, 0.25, -0.25, 0.5]), "--json")
    assert finished.values().tolist() == [[0.25, 0.5], [0.5, 0.25], [1, 0.25]]
    assert "3 windows" in finished.err


def test_a_classifiers_scores_are_averaged(run):
    windows = np.array([[0.5, 0], [-1, 0.75], [0.25, 0]])
    scores = np.exp(windows) / np.exp(windows).sum(axis=1, keepdims=True)
    finished = run(softmax(2), save_wav("x.wav", windows.ravel()), "--json")
    assert_allclose(finished.values(), [scores.mean(axis=0)], rtol=1e-6)


def test_refusals(run):
    path = Path(save_wav("x.wav", SAMPLES))
    run(echo([1, 49, 10, 1]), path).refused("spectrogram")
    whole = path.read_bytes()
    path.write_bytes(whole[:-3])
    run(echo([4]), path).refused("cut off")
    path.write_bytes(whole[:20] + b"\x55" + whole[21:])
    run(echo([4]), path).refused("compressed")
