"""Convert audio to an input's channels and rate, and cut it into windows of the input's length."""

import math
from collections.abc import Iterator

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array
from lucilite.models.errors import install_command
from lucilite.tools.inputs.audio.compressed import CompressedSound
from lucilite.tools.inputs.audio.wav import Wav, is_plain_wav
from lucilite.tools.inputs.audio.waveform import audio_layout, full_scale, sample_rate
from lucilite.tools.inputs.base import InputArrays, InputOptions, StepLogger
from lucilite.tools.inputs.casting import from_real
from lucilite.tools.ports import DYNAMIC, EntryPoint, Port

_MAX_RESAMPLING = 100  # A larger ratio of rates means a damaged header or a mistyped --rate.
_MAX_COPIED_CHANNELS = 8


def read_audio(
    content: bytes, entry: EntryPoint, port: Port, options: InputOptions, report: StepLogger
) -> InputArrays:
    sound = (
        Wav(content) if is_plain_wav(content) else CompressedSound(content, entry.limits, report)
    )
    scale = full_scale(entry, port)
    time_axis, channels, are_planar = audio_layout(port)
    _check_channels(sound.channels, channels, report)
    rate = sample_rate(entry, port, options.sample_rate, report)
    if rate != sound.rate:
        if not 1 / _MAX_RESAMPLING <= rate / sound.rate <= _MAX_RESAMPLING:
            raise UsageError(f"its sample rate, {sound.rate} Hz, is too far from {rate} Hz")
        report(f"resampled {sound.rate} Hz to {rate} Hz")
    frames = max(round(sound.frames * rate / sound.rate), 1)
    shape = [abs(size) for size in port.shape]
    if port.shape[time_axis] == DYNAMIC:
        shape[time_axis] = frames if channels in shape or channels == 1 else frames * channels
    length = math.prod(shape) // channels
    count = -(-frames // length)
    size = count * length * channels * port.tensor.type.dtype.itemsize
    entry.limits.require("memory", size, "its samples would take")

    def stored(samples: Array) -> Array:
        pcm = samples if scale == 1 else (samples * scale).clip(-scale, scale - 1)
        return from_real(pcm, port, report)

    samples, filled = np.tile(stored(np.zeros(channels, np.float32)), (count * length, 1)), 0
    for block in _blocks(sound, min(sound.channels, channels), rate):
        kept = block[: frames - filled]
        samples[filled : filled + len(kept)] = stored(kept)
        filled += len(kept)
    if count > 1:
        report(f"running the audio in {count} windows of {length} samples")
    if silence := count * length - frames:
        report(f"added {silence} samples of silence at the end")
    windows = samples.reshape(count, length, channels)
    ordered = windows.transpose(0, 2, 1) if are_planar else windows
    return InputArrays([*ordered.reshape(count, *shape)], last_window_fraction=1 - silence / length)


def _check_channels(given: int, wanted: int, report: StepLogger) -> None:
    if given == wanted:
        return
    if wanted == 1:
        report(f"mixed its {given} channels into one")
    elif given == 1 and wanted <= _MAX_COPIED_CHANNELS:
        report(f"copied its one channel to all {wanted}")
    else:
        raise UsageError(f"it has {given} channels, and the model takes {wanted}")


def _blocks(sound: Wav | CompressedSound, channels: int, rate: int) -> Iterator[Array]:
    mixed = (x.mean(1, keepdims=True) if channels < sound.channels else x for x in sound.blocks())
    if rate == sound.rate:
        yield from mixed
        return
    try:
        import soxr
    except ImportError:  # Some systems have no wheel for it.
        raise UsageError(
            f"its sample rate is {sound.rate} Hz, and the model takes {rate}; "
            f"resampling needs soxr: {install_command('soxr')}"
        ) from None

    resampler = soxr.ResampleStream(sound.rate, rate, channels)
    yield from map(resampler.resample_chunk, mixed)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)
