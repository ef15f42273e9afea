"""Bring a sound to an input's channels and rate, and cut it into windows of the input's length."""

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputOptions, Pieces, Report
from lucilite.interpreter.inputs.casting import from_real
from lucilite.interpreter.inputs.wav import decode_wav
from lucilite.interpreter.ports import FREE, Port
from lucilite.models.element_type import Array

_MOST_UPSAMPLING = 100


def read_sound(content: bytes, port: Port, options: InputOptions, report: Report) -> Pieces:
    samples, rate = decode_wav(content)
    time_axis, channels, are_planar = _sound_layout(port)
    samples = _with_channels(samples, channels, report)
    wanted_rate = options.sample_rate or port.metadata.sample_rate
    if wanted_rate is None:
        report(f"took the sound at its own {rate} Hz, as the model names no rate; see --rate")
    elif wanted_rate != rate:
        report(f"resampled {rate} Hz to {wanted_rate} Hz")
        samples = resample(samples, wanted_rate / rate)
    shape = [abs(size) for size in port.shape]
    if port.shape[time_axis] == FREE:
        shape[time_axis] = len(samples) if channels in shape or channels == 1 else samples.size
    windows = _windows(samples, int(np.prod(shape)) // channels, report)
    ordered = windows.transpose(0, 2, 1) if are_planar else windows
    stored = from_real(_on_scale_of(port, ordered.reshape(len(windows), *shape)), port, report)
    return Pieces(list(stored), are_windows=True)


def resample(samples: Array, ratio: float) -> Array:
    """Along the first axis, by cutting or extending the spectrum, so that nothing aliases."""
    if ratio > _MOST_UPSAMPLING:
        raise UsageError(f"its sample rate is {ratio:.0f} times lower than the model's")
    count = max(round(len(samples) * ratio), 1)
    return np.fft.irfft(np.fft.rfft(samples, axis=0), count, axis=0) * (count / len(samples))


def _sound_layout(port: Port) -> tuple[int, int, bool]:
    """The axis of time, the number of channels, and whether those come before time."""
    axes = [axis for axis, size in enumerate(port.shape) if size != 1]
    if len(axes) > 1 and axes[0] == 0 and port.shape[0] == FREE and port.shape[1:] != (2,):
        axes = axes[1:]  # A free batch.
    sizes, channels = [port.shape[axis] for axis in axes], port.metadata.sound_channels
    if len(axes) == 1 and sizes[0] != 0:
        are_interleaved = channels and (sizes[0] == FREE or sizes[0] % channels == 0)
        return axes[0], channels if channels and are_interleaved else 1, False
    if len(axes) == 2 and 0 not in sizes and (channels or 2) in sizes:
        are_planar = sizes[1] != (channels or 2)
        return axes[are_planar], channels or 2, are_planar
    raise UsageError(
        f"it is a sound, and input {port} is not shaped like a waveform; "
        "a model that takes features, such as a spectrogram, needs them as an array"
    )


def _with_channels(samples: Array, channels: int, report: Report) -> Array:
    given = samples.shape[1]
    if given == channels:
        return samples
    if channels == 1:
        report(f"mixed its {given} channels into one")
        return np.asarray(samples.mean(axis=1, keepdims=True))
    if given == 1 and channels <= 8:
        report(f"copied its one channel to all {channels}")
        return samples.repeat(channels, axis=1)
    raise UsageError(f"it has {given} channels, and the model takes {channels}")


def _windows(samples: Array, length: int, report: Report) -> Array:
    count = -(-len(samples) // length)
    silence = count * length - len(samples)
    if count > 1:
        report(f"running the sound in {count} windows of {length} samples")
    if silence:
        report(f"added {silence} samples of silence at the end")
    return np.pad(samples, ((0, silence), (0, 0))).reshape(count, length, -1)


def _on_scale_of(port: Port, samples: Array) -> Array:
    """Plain integers take sound as a PCM file holds it; wider ones as 16 bits."""
    dtype = port.tensor.type.dtype
    if port.is_quantized or dtype.kind not in "iu":
        return samples
    half = 128 if dtype.itemsize == 1 else 32768
    signed: Array = (samples * half).clip(-half, half - 1)
    return signed + half if dtype.kind == "u" else signed
