"""Which real values a picture's pixels become."""

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report
from lucilite.interpreter.ports import Port
from lucilite.models.element_type import Array
from lucilite.models.metadata import Normalization

IMAGENET = Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))

_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255), (-128, 127))


def onto_range(black: float, white: float) -> Normalization:
    std = 255 / (white - black)
    return Normalization((-black * std,), (std,))


def range_of(normalization: Normalization) -> tuple[float, float]:
    """What black and white become, in the channels where they lie farthest apart."""
    pairs = [(mean, std) for mean in normalization.mean for std in normalization.std]
    return min(-mean / std for mean, std in pairs), max((255 - mean) / std for mean, std in pairs)


def describe(normalization: Normalization) -> str:
    if len(set(normalization.mean)) == len(set(normalization.std)) == 1:
        return "{:.3g}..{:.3g}".format(*(end + 0.0 for end in range_of(normalization)))
    mean, std = (
        ", ".join(f"{value:g}" for value in values)
        for values in (normalization.mean, normalization.std)
    )
    return f"(pixel - [{mean}]) / [{std}]"


def normalize(pixels: Array, normalization: Normalization) -> Array:
    mean, std = per_channel(normalization, pixels.shape[-1])
    with np.errstate(over="ignore"):
        return np.asarray((pixels - mean) / std)


def per_channel(normalization: Normalization, channels: int) -> tuple[Array, Array]:
    mean, std = (
        np.array(values[:1] if len(set(values)) == 1 else values, np.float32)
        for values in (normalization.mean, normalization.std)
    )
    if not {mean.size, std.size} <= {1, channels}:
        count = max(mean.size, std.size)
        raise UsageError(f"the normalization is for {count} channels, and there are {channels}")
    return mean, std


def input_normalization(port: Port, chosen: Normalization | None, report: Report) -> Normalization:
    """The user's choice, else the metadata's, else the default for the input's type."""
    if chosen is not None:
        return chosen
    if stated := port.metadata.normalization:
        report(f"scaled pixels to {describe(stated)}, as the model's metadata says")
        return _snapped(stated, port)
    guessed = _default(port)
    reason = "which suits its quantization" if port.is_quantized else "the default"
    report(f"scaled pixels to {describe(guessed)}, {reason}; --range changes that")
    return _snapped(guessed, port)


def _default(port: Port) -> Normalization:
    element_type, span = port.tensor.type, _quantized_span(port)
    if span is None:
        is_integer = element_type.dtype.kind in "iu" and not port.is_quantized
        is_signed_byte = is_integer and element_type.dtype == np.int8
        return onto_range(*(-128, 127) if is_signed_byte else (0, 255 if is_integer else 1))
    # Calibration seldom sees pure black and white, so the span may fall short of a usual range.
    for usual in _USUAL_RANGES:
        if np.allclose(span, usual, rtol=0, atol=(usual[1] - usual[0]) / 8):
            return onto_range(*usual)
    if element_type.dtype.itemsize > 1:  # Symmetric, whatever the values were.
        return onto_range(0, 255 if span[1] > 200 else 1)
    return onto_range(*span)


def _snapped(normalization: Normalization, port: Port) -> Normalization:
    """Where pixels land within a step of an 8-bit input's 256 values, they are meant to be them."""
    span = _quantized_span(port)
    if span is None or port.tensor.type.dtype.itemsize > 1:
        return normalization
    is_uniform = len(set(normalization.mean)) == len(set(normalization.std)) == 1
    step = (span[1] - span[0]) / 255
    is_close = np.allclose(range_of(normalization), span, rtol=0, atol=1.01 * step)
    return onto_range(*span) if is_uniform and is_close else normalization


def _quantized_span(port: Port) -> tuple[float, float] | None:
    quantization = port.tensor.quantization
    if not port.is_quantized or quantization is None or quantization.is_per_channel:
        return None
    low, high = port.real(np.array(port.tensor.type.limits)).tolist()
    return (low, high) if 0 < high - low < np.inf else None
