"""A result as a picture: an output's pixels, a segmenter's classes or a detector's boxes."""

import colorsys
import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lucilite.interpreter.cli.terminal import printable
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report, SourcePicture
from lucilite.interpreter.inputs.layouts import layout_of
from lucilite.interpreter.inputs.normalization import describe, onto_range, per_channel, range_of
from lucilite.interpreter.outputs.classes import is_score_map
from lucilite.interpreter.outputs.detections import Detection
from lucilite.interpreter.outputs.result import Output, Result
from lucilite.models.element_type import Array
from lucilite.models.metadata import Normalization

_GOLDEN_TURN = 0.618034  # Steps round the hues, so that neighbouring classes look far apart.


def encode_picture(
    result: Result, suffix: str, normalization: Normalization | None, report: Report
) -> bytes:
    image, content = _picture(result, normalization, report), io.BytesIO()
    image_format = Image.registered_extensions()[suffix]
    if image.mode == "P" and image_format == "JPEG":
        image = image.convert("RGB")
    try:
        image.save(content, image_format, quality=95, lossless=True)
    except (OSError, ValueError) as error:
        raise UsageError(f"the picture cannot be saved as {suffix}: {error}") from None
    return content.getvalue()


def _picture(result: Result, chosen: Normalization | None, report: Report) -> Image.Image:
    if result.detections is not None:
        if result.picture is None:
            raise UsageError("boxes are drawn on the input, which must then be a picture")
        return _with_boxes(result.picture.image, result.detections)
    output = _pictured_output(result)
    if len(result.outputs) > 1:
        report(f"took output {output.port.name!r} for the picture; --select picks another")
    layout = layout_of(output.array.shape)
    if output.class_map is not None:
        return _coloured(output.class_map)
    if layout is None:
        report("coloured each pixel by its highest channel")
        return _coloured(output.array[0].argmax(-1))
    real = np.nan_to_num(layout.pixels_from(output.real).astype(np.float32))
    normalization = chosen or _normalization(output, real, result.picture, report)
    mean, std = per_channel(normalization, layout.channels)
    with np.errstate(all="ignore"):
        pixels = (real * std + mean).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if layout.channels == 1 else pixels)


def _pictured_output(result: Result) -> Output:
    """The largest that is shaped like a picture, or failing that like a map of scores."""
    numeric = [output for output in result.outputs if output.array.dtype.kind in "biuf"]
    pictures = [x for x in numeric if x.class_map is not None or layout_of(x.array.shape)]
    if candidates := pictures or [x for x in numeric if is_score_map(x.array)]:
        return max(candidates, key=lambda output: output.array.size)
    shapes = ", ".join(str(list(output.array.shape)) for output in result.outputs)
    raise UsageError(f"no output is shaped like a picture ({shapes}); write .npy, .npz or .json")


def _normalization(
    output: Output, real: Array, source: SourcePicture | None, report: Report
) -> Normalization:
    if stated := output.port.metadata.normalization:
        # For an output, the metadata's formula goes from real values to pixels.
        mean, std = np.broadcast_arrays(*per_channel(stated, real.shape[-1]))
        return Normalization(tuple((-mean / std).tolist()), tuple((1 / std).tolist()))
    if output.real.dtype.kind in "iu" and output.real.dtype.itemsize == 1:
        low = output.port.tensor.type.limits[0]
        return onto_range(low, low + 255)
    guessed = _likeliest_range(real, source)
    report(f"took the output's {describe(guessed)} for black to white; --output-range changes that")
    return guessed


def _likeliest_range(real: Array, source: SourcePicture | None) -> Normalization:
    """The input's range, else the narrowest usual one that nearly all values are in."""
    candidates = [onto_range(0, 1), onto_range(-1, 1), onto_range(0, 255)]
    low, high = np.percentile(real, (1, 99), method="nearest").tolist()
    if source and len(source.normalization.mean) in (1, real.shape[-1]):
        is_much_narrower = range_of(source.normalization)[1] > 100 and high <= 1
        is_mask = real.shape[-1] == 1 and source.image.mode.startswith("RGB") and low >= 0
        if not (is_much_narrower or is_mask):
            candidates.insert(0, source.normalization)
    for candidate in candidates:
        black, white = range_of(candidate)
        overshoot = (white - black) / 4
        if black - overshoot <= low and high <= white + overshoot:
            return candidate
    return onto_range(low, high) if low < high else candidates[0]


def _colour(index: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(index % 256 * _GOLDEN_TURN % 1, 0.65, 255)
    return int(red), int(green), int(blue)


def _coloured(class_map: Array) -> Image.Image:
    """With a palette, so that the file still holds each pixel's class. Class 0 is black."""
    if class_map.max() > 255:
        raise UsageError("a picture holds at most 256 classes; write .npy")
    image = Image.fromarray(class_map.astype(np.uint8))
    image.putpalette([0, 0, 0, *(part for index in range(1, 256) for part in _colour(index))])
    return image


def _with_boxes(source: Image.Image, detections: list[Detection]) -> Image.Image:
    image = source.convert("RGB")
    draw, stroke = ImageDraw.Draw(image), max(max(image.size) // 300, 1)
    font = ImageFont.load_default(8 + 3 * stroke)
    for box in reversed(detections):  # The best is drawn last, on top.
        (left, right), (top, bottom) = sorted((box.left, box.right)), sorted((box.top, box.bottom))
        draw.rectangle((left, top, right, bottom), outline=_colour(box.index), width=stroke)
        caption = f" {printable(box.label)[:40] or box.index} {box.score:.2f} "
        _, _, end, foot = draw.textbbox((left, top), caption, font)
        draw.rectangle((left, top, end, foot + stroke), fill=_colour(box.index))
        draw.text((left, top), caption, "black", font)
    return image
