import json
import os
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from lucilite import ModelBuilder, save_model
from tests.support.peak_memory import peak_kib
from tests.tools.run.samples import UNIT_PIXELS, colour_classifier, detector, echo, with_metadata
from tests.tools.video.clips import BLUE, GREEN, RED, plain, read_sound, read_video, save_video

COLOURS = [plain(RED), plain(GREEN), plain(BLUE), plain(RED)]
COPY = echo([1, -1, -1, 3], "uint8")


def assert_close(found, expected, levels=3):
    assert np.shape(found) == np.shape(expected)
    assert np.abs(np.subtract(found, expected, dtype=float)).mean((1, 2)).max() <= levels


def converted(run, model, source, target="out.mp4", *options):
    finished = run(model, source, "-o", target, *options)
    assert finished.status == 0, finished.err
    return read_video(target)


def test_the_demo_enlarges_every_frame_and_keeps_the_sound(run):
    times, frames = converted(run, "demo", save_video("in.mp4", COLOURS, sound="aac"))
    assert times == [0, 100, 200, 300]
    assert_close(frames, [plain(x[0, 0], 48, 48) for x in COLOURS], 6)
    assert read_sound("out.mp4") == read_sound("in.mp4")


@pytest.mark.parametrize(
    ("source", "sound", "target"),
    [
        ("mp4", "aac", "mkv"),
        ("mp4", "aac", "webm"),
        ("mp4", "aac", "avi"),
        ("mov", "pcm_s16le", "mp4"),
        ("mkv", "flac", "mov"),
        ("webm", "libopus", "mp4"),
        ("webm", "libopus", "webm"),
        ("avi", "pcm_s16le", "mkv"),
    ],
)
def test_each_format_keeps_frames_times_and_sound(run, source, sound, target):
    path = save_video(f"in.{source}", COLOURS, sound=sound)
    times, frames = converted(run, COPY, path, f"out.{target}")
    assert times == read_video(path)[0]
    assert_close(frames, COLOURS)
    seconds, pitch = read_sound(f"out.{target}")
    assert (seconds, pitch) == (pytest.approx(0.4, abs=0.05), pytest.approx(440, abs=3))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm"])
def test_a_variable_rate_is_kept(run, suffix):
    times = [0, 33, 50, 917]
    assert converted(run, COPY, save_video("in.mp4", COLOURS, times), f"out.{suffix}")[0] == times


def test_reordered_frames_in_avi_get_times_in_order(run):
    greys = [plain(level) for level in range(60, 180, 10)]
    times, frames = converted(run, COPY, save_video("in.avi", greys, codec="libx264"))
    assert times == list(range(0, 1200, 100))
    assert_close(frames, greys)


@pytest.mark.parametrize(
    ("size", "stored"),
    [
        ((16, 16), {"matrix": 1}),
        ((16, 16), {"matrix": 9}),
        ((16, 16), {"matrix": 6, "is_full": True}),
        ((16, 16), {"matrix": 1, "is_full": True, "codec": "libvpx-vp9"}),
        ((16, 16), {"matrix": 6, "is_stated": False}),
        ((1280, 16), {"matrix": 1, "is_stated": False}),
        ((17, 15), {}),
    ],
)
def test_the_model_and_the_player_both_see_the_true_colours(run, size, stored):
    frames = [plain(RED, *size), plain(GREEN, *size)]
    path = save_video("in.mp4", frames, **stored)
    lines = run(COPY, path, "--json").out.splitlines()
    assert_close([json.loads(x)["outputs"]["x"]["values"][0] for x in lines], frames, 1.5)
    assert_close(converted(run, COPY, path)[1], frames)


def test_an_enlarged_video_states_the_matrix_that_its_size_would_hide(run):
    path = save_video("in.mp4", [plain(GREEN, 432, 8)], is_stated=False)
    assert_close(converted(run, "demo", path)[1], [plain(GREEN, 1296, 24)], 6)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_turned_as_a_player_turns_them(run, degrees, is_mirrored):
    pixels = plain(40, 32, 16)
    pixels[:8, :8] = 220
    path = save_video("in.mp4", [pixels], turn=(degrees, is_mirrored))
    upright = np.rot90(pixels, degrees // 90)
    assert_close(converted(run, COPY, path)[1], [upright[:, ::-1] if is_mirrored else upright])


def test_wide_pixels_stay_wide(run):
    converted(run, COPY, save_video("in.mp4", COLOURS, aspect=Fraction(4, 3)))
    with av.open("out.mp4") as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_a_classifier_gives_a_line_for_each_frame(run):
    path, model = save_video("in.mkv", COLOURS, [0, 40, 500, 540]), colour_classifier()
    assert run(model, path, "-o", "out.jsonl").status == 0
    text = Path("out.jsonl").read_text()
    found = [
        (x["frame"], x["time"], next(iter(x["outputs"].values()))["top"][0]["label"])
        for x in map(json.loads, text.splitlines())
    ]
    assert found == [(0, 0, "red"), (1, 0.04, "green"), (2, 0.5, "blue"), (3, 0.54, "red")]
    assert run(model, path, "--json").out == text
    assert run(model, path).out.splitlines()[2].startswith("frame 2, 0.500 s: blue 0.")


def test_a_detector_draws_on_the_frames(run):
    _, frames = converted(run, detector(), save_video("in.mp4", [plain(0, 128, 128)] * 2))
    assert frames[:, 40:60, 64].mean() > 60  # The left edge of its box.
    assert np.abs(frames[:, 70:]).max() < 20


def test_a_segmenter_tints_all_but_the_background(run):
    builder = ModelBuilder()
    model = builder.build(builder.op("SOFTMAX", builder.input([1, 16, 16, 3]), beta=1.0))
    model = with_metadata(model, [UNIT_PIXELS], [{"labels": ["background", "plant", "sky"]}])
    pixels = np.hstack([plain(RED, 32, 32), plain(GREEN, 32, 32)])
    (frame,) = converted(run, model, save_video("in.mp4", [pixels]))[1]
    assert_close([frame[:, :24]], [pixels[:, :24]])
    assert 30 < np.abs(frame[:, 40:] - pixels[:, 40:]).max() < 128


def firsts(finished):
    assert finished.status == 0, finished.err
    outputs = (json.loads(line)["outputs"] for line in finished.out.splitlines())
    return np.array([np.ravel(next(iter(each.values()))["values"]) for each in outputs])


def test_state_is_fed_back_from_frame_to_frame(run):
    builder = ModelBuilder()
    means = builder.op("MEAN", builder.input([1, 16, 16, 3]), [1, 2], shape=[1, 3])
    total = builder.op("ADD", means, builder.input([1, 3], name="state"), shape=[1, 3])
    model = builder.build(builder.op("SUM", total, [1], shape=[1]), total)
    words = model, save_video("in.mp4", [plain(100)] * 3), "--json", "--range", "0,255"
    assert firsts(run(*words)).ravel() == pytest.approx([300, 600, 900], rel=0.02)
    reset = run(*words, "--rows", "samples", "--zeros")
    assert firsts(reset).ravel() == pytest.approx([300] * 3, rel=0.02)


def test_an_input_that_is_not_state_needs_a_file(run):
    builder = ModelBuilder()
    model = builder.build(builder.op("MUL", builder.input([1, 16, 16, 3]), builder.input([1])))
    words = model, save_video("in.mp4", [plain(100)]), "--json", "--range", "0,255"
    run(*words).refused("no file is given for 'input1'")
    np.save("gain.npy", np.float32([2]))
    assert firsts(run(*words, "gain.npy")).mean() == pytest.approx(200, rel=0.02)


@pytest.mark.parametrize(("shape", "axes"), [([1, 16, 16, 6], [1, 2]), ([1, 2, 16, 16, 3], [2, 3])])
def test_a_model_of_several_frames_gets_the_last_ones(run, shape, axes):
    builder = ModelBuilder()
    model = builder.build(builder.op("MEAN", builder.input(shape), axes))
    found = firsts(run(model, save_video("in.mp4", COLOURS[:3]), "--json", "--range", "0,255"))
    np.testing.assert_allclose(found, [RED + RED, RED + GREEN, GREEN + BLUE], atol=3)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_ten_times_the_frames_take_no_more_memory(tmp_path):
    save_model(COPY, model := tmp_path / "copy.tflite")
    peaks = []
    for count in 60, 600:  # The encoder looks some dozens of frames ahead.
        path = save_video(str(tmp_path / "in.mp4"), [plain(RED, 160, 120)] * count, sound="aac")
        words = ["run", model, path, "-o", tmp_path / "out.mp4", "--backend", "reference"]
        peaks.append(1024 * peak_kib(*words))
    assert peaks[1] - peaks[0] < 540 * 160 * 120 * 3 / 4


def test_a_failure_part_way_leaves_the_earlier_file(run):
    Path("out.avi").write_text("earlier")
    run(
        COPY, save_video("in.mp4", COLOURS * 2, [*range(0, 700, 100), 737]), "-o", "out.avi"
    ).refused("varies")
    assert Path("out.avi").read_text() == "earlier"
    assert sorted(os.listdir()) == ["in.mp4", "model.tflite", "out.avi"]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "avi"])
def test_a_video_that_is_cut_short_is_never_passed_over(run, suffix):
    noise = np.random.default_rng(0).integers(0, 256, (20, 32, 32, 3), np.uint8)
    content = Path(save_video(f"in.{suffix}", noise)).read_bytes()
    Path(f"in.{suffix}").write_bytes(content[: len(content) // 2])
    error = run(COPY, f"in.{suffix}", "-o", "out.mp4").err
    assert any(x in error for x in ("cut short", "is damaged", "warning: it ends after"))


def test_a_file_that_names_other_files_is_not_followed(run):
    save_video("other.mp4", COLOURS)
    Path("in.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    run(COPY, "in.mp4", "-o", "out.mp4").refused("it is not an MP4")


def test_refusals(run, monkeypatch):
    path = save_video("in.mp4", COLOURS)
    run(COPY, path, "-o", path).refused("would overwrite the input")
    run(COPY, path, "-o", "out.png").refused(".jsonl")
    run(COPY, path, save_video("other.mp4", COLOURS)).refused("several videos")
    run(COPY, "absent.mp4").refused("absent.mp4")
    run(colour_classifier(), path, "-o", "out.mp4").refused(".jsonl")
    monkeypatch.setitem(sys.modules, "av", None)
    run(COPY, path).refused("the extra 'media'")


def test_each_tile_of_a_larger_frame_keeps_its_own_state(run):
    builder = ModelBuilder()
    shape = [1, 8, 8, 3]
    stacked = builder.input([1, 8, 8, 6])
    latest = builder.op("SLICE", stacked, [0, 0, 0, 3], shape, shape=shape)
    total = builder.op("ADD", latest, builder.input(shape, name="state"), shape=shape)
    large = builder.op("CONCATENATION", *[total] * 4, axis=3, shape=[1, 8, 8, 12])
    large = builder.op("DEPTH_TO_SPACE", large, block_size=2, shape=[1, 16, 16, 3])
    pixels = np.hstack([plain(20), plain(60)])
    pixels[:, ::2] += 20  # Stripes, which would not survive shrinking the frame.
    ranges = "--range", "0,255", "--output-range", "0,255", "--select", "0", "--state", "1=state"
    path = save_video("in.mp4", [pixels] * 3)
    _, frames = converted(run, builder.build(large, total), path, "out.mp4", *ranges)
    assert_close(frames, [n * pixels.repeat(2, 0).repeat(2, 1) for n in (1, 2, 3)], 4)


def test_a_sound_model_hears_the_sound_track(run):
    path = save_video("in.mp4", COLOURS, sound="aac")
    samples = run(echo([1, -1]), path, "--rate", "8000", "--json").values()[0]
    assert np.abs(np.fft.rfft(samples)).argmax() * 8000 / len(samples) == pytest.approx(440, abs=3)
