import json
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

from lucilite.models.errors import install_command
from tests.tools.run.samples import echo, save_text, save_wav

av = pytest.importorskip("av")

RATE = 16000
TONES = 0.4 * np.sin(2 * np.pi * np.outer(np.arange(2 * RATE) / RATE, [440, 700]))
WORDS = "--rate", RATE, "--json"
# The codec, the container's options, and the largest mean error.
FORMATS = {
    "x.flac": ("flac", {}, 1e-4),
    "x.aiff": ("pcm_s16be", {}, 1e-4),
    "x.w64": ("pcm_s24le", {}, 1e-4),
    "rf64.wav": ("pcm_s16le", {"rf64": "always"}, 1e-4),
    "mu.wav": ("pcm_mulaw", {}, 0.01),
    "rf64_mu.wav": ("pcm_mulaw", {"rf64": "always"}, 0.01),
    "a.wav": ("pcm_alaw", {}, 0.01),
    "ima.wav": ("adpcm_ima_wav", {}, 0.01),
    "ms.wav": ("adpcm_ms", {}, 0.01),
    "x.mp3": ("libmp3lame", {}, 0.02),
    "x.ogg": ("libopus", {}, 0.02),
    "x.m4a": ("aac", {}, 0.02),
    "alac.m4a": ("alac", {}, 1e-4),
}


def encode(path, samples=TONES, rate=RATE):
    codec, options, _ = FORMATS[Path(path).name]
    layout = ("mono", "stereo")[samples.shape[1] - 1]
    with av.open(str(path), "w", options=options) as container:
        container.metadata["title"] = "Café"
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.astype("f4").reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_samples(run, name):
    assert run(echo([-1, 2]), encode(name), "--rate", RATE, "-o", "x.npy").status == 0
    samples = np.load("x.npy")
    assert 0 <= len(samples) - len(TONES) < (1024 if "adpcm" in FORMATS[name][0] else 1)
    assert np.abs(samples[: len(TONES)] - TONES).mean() < FORMATS[name][2]


@pytest.mark.parametrize("extensible", [False, True])
def test_mu_law_is_decoded_as_g711_defines_it(run, extensible):
    content = bytearray(Path(save_wav("x.wav", [0] * 4, RATE, "uint8", extensible)).read_bytes())
    guid = bytes.fromhex("0700 0000 0000 1000 8000 00aa 0038 9b71")
    content[slice(44, 60) if extensible else slice(20, 22)] = guid if extensible else guid[:2]
    content[-4:] = [0xFF, 0x80, 0x00, 0xEF]
    Path("x.wav").write_bytes(content.replace(b"LIST", b"JUNK"))
    assert run(echo([4], "int16"), "x.wav", *WORDS).values().tolist() == [0, 32124, -32124, 132]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.mp3", "x.flac", "x.ogg", "x.m4a", "rf64.wav", "mu.wav"])
def test_each_format_gives_the_wavs_answer(run, corpus, name):
    with wave.open(str(corpus / "inputs" / "speech.wav")) as sound:
        samples, rate = np.frombuffer(sound.readframes(15600), "<i2") / 2**15, sound.getframerate()
    path = encode(name, samples[:, None], rate)
    finished = run(corpus / "models" / "yamnet.tflite", path, "--json", "--backend", "auto")
    (output,) = json.loads(finished.out)["outputs"].values()
    assert output["top"][0]["label"] == "Speech"
    assert output["top"][0]["score"] > 0.8


def test_the_content_decides_and_not_the_suffix(run):
    Path(encode("x.flac", TONES[:100])).rename("flac.wav")
    values = run(echo([-1, 2]), "flac.wav", *WORDS).values()
    np.testing.assert_allclose(values, TONES[:100], atol=1e-4)


def test_joined_mp3_files_are_read_to_the_end(run):
    Path("two.mp3").write_bytes(Path(encode("x.mp3")).read_bytes() * 2)
    assert run(echo([-1]), "two.mp3", "--rate", RATE, "-o", "x.npy").status == 0
    assert np.load("x.npy").size == pytest.approx(2 * len(TONES), rel=0.1)


@pytest.mark.parametrize("name", ["x.flac", "rf64.wav", "mu.wav", "x.m4a"])
def test_a_file_that_is_cut_off_is_refused(run, name):
    content = Path(encode(name)).read_bytes()
    Path(name).write_bytes(content[: len(content) // 2])
    finished = run(echo([-1]), name, *WORDS)
    finished.refused("cut off" if "cut off" in finished.err else "damaged")


def test_an_unknown_codec_is_refused(run):
    content = Path(encode("mu.wav")).read_bytes()
    Path("x.wav").write_bytes(content[:20] + b"\x34\x12" + content[22:])
    run(echo([-1]), "x.wav", *WORDS).refused("no decoder")


def test_a_playlist_does_not_open_the_file_that_it_names(run):
    encode("x.flac")
    path = save_text("list.mp3", "ffconcat version 1.0\nfile x.flac\n")
    run(echo([-1]), path, *WORDS).refused("is not a WAV, FLAC, MP3")


def test_the_memory_limit_counts_the_decoded_samples(run):
    path = encode("x.flac", np.zeros((2**19, 1)))
    finished = run(echo([4]), path, *WORDS, "--max-memory", "1M")
    assert "it decodes to at least" in finished.err
    assert finished.status != 0


def test_without_the_extra_the_error_names_it(run, monkeypatch):
    names = encode("x.mp3"), encode("mu.wav"), encode("rf64.wav", TONES[:4])
    monkeypatch.setitem(sys.modules, "av", None)
    for name in names[:2]:
        run(echo([-1]), name, *WORDS).refused(install_command("av"))
    assert run(echo([-1]), names[2], *WORDS).values().shape == (4,)
