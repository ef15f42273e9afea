"""Read a picture, and bring it to an input's size, channels, layout and values."""

import io
import math
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputOptions, Pieces, Report, SourcePicture
from lucilite.interpreter.inputs.casting import from_real
from lucilite.interpreter.inputs.normalization import input_normalization
from lucilite.interpreter.ports import FREE, Port
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape
from lucilite.models.metadata import Normalization

MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}

# Pillow knows more, but some of those start other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "TIFF", "PPM")
_ORIENTATION_TAG = 0x0112


@dataclass(frozen=True)
class Layout:
    """How a tensor holds one picture. Any size may be FREE."""

    height: int
    width: int
    channels: int
    axes: str  # Such as "NHWC" or "HW".

    def tensor_from(self, pixels: Array) -> Array:
        """From [height, width, channels]."""
        ordered = pixels.transpose(2, 0, 1) if "CH" in self.axes else pixels
        ordered = ordered if "C" in self.axes else ordered[..., 0]
        return np.ascontiguousarray(ordered[None] if "N" in self.axes else ordered)

    def pixels_from(self, tensor: Array) -> Array:
        single = tensor[0] if "N" in self.axes else tensor
        return single.transpose(1, 2, 0) if "CH" in self.axes else np.atleast_3d(single)


def layout_of(shape: Shape) -> Layout | None:
    """The likeliest way in which this shape is one picture, if there is any."""
    for axes in ("NHWC", "NCHW", "NHW", "HWC", "CHW", "HW"):
        if len(axes) != len(shape) or 0 in shape:
            continue
        size = {"N": 1, "C": 1} | dict(zip(axes, shape, strict=True))
        has_channels = size["C"] in MODE_OF_CHANNELS
        is_batch_of_planes = axes == "NHW" and shape[:2] == (FREE, FREE) and shape[2] in (1, 3, 4)
        is_batch_of_rows = axes == "HW" and shape[0] in (1, FREE) and shape[1] != FREE
        if size["N"] in (1, FREE) and has_channels and not (is_batch_of_planes or is_batch_of_rows):
            return Layout(size["H"], size["W"], size["C"], axes)
    if len(shape) == 4 and shape[0] in (1, FREE) and shape[3] == FREE:
        return Layout(shape[1], shape[2], FREE, "NHWC")
    return None


def read_picture(content: bytes, port: Port, options: InputOptions, report: Report) -> Pieces:
    image = _open(content, report)
    layout = layout_of(port.shape) or _flat_layout(image, port)
    if "CH" in layout.axes and layout.channels > 1:
        report(f"put the channels first, as {list(port.shape)} looks like NCHW")
    converted = _with_channels(image, layout.channels, report)
    size = _size_for(image, layout)
    if size != image.size:
        report("resized {}x{} to {}x{}".format(*image.size, *size))
        converted = converted.resize(size, Image.Resampling.BILINEAR)
    pixels = np.atleast_3d(np.asarray(converted, np.float32))
    if layout.channels > pixels.shape[2]:
        pixels = _grey_as_colour(pixels, layout.channels)
    normalization = input_normalization(port, options.normalization, report)
    real = layout.tensor_from(normalize(pixels, normalization))
    if layout_of(port.shape) is None:
        report("flattened the picture, row by row")
        real = real.reshape([abs(size) for size in port.shape])
    return Pieces(
        [from_real(real, port, report)], picture=SourcePicture(image, normalization, size)
    )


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


def _open(content: bytes, report: Report) -> Image.Image:
    """Upright, and in a mode of L, RGB, RGBA, or F for grey that is finer than 8 bits."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About damaged EXIF, which viewers ignore too.
            opened = Image.open(io.BytesIO(content), formats=_FORMATS)
            if (
                opened.mode.startswith("RGB")
                and ";16" in str(opened.tile)
                and opened.format != "BMP"
            ):
                report("read its 16-bit colours to 8 bits")
            if getattr(opened, "is_animated", False):
                report("took the first of its frames")
            if opened.getexif().get(_ORIENTATION_TAG, 1) in range(2, 9):
                report("turned it upright, as its EXIF data says")
            image = ImageOps.exif_transpose(opened)
            return _in_plain_mode(image)
    except Image.UnidentifiedImageError:
        raise UsageError(f"it is not a picture in any of {', '.join(_FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise UsageError(f"the picture cannot be read: {error}") from None


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, np.float32)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise ValueError("its 32-bit values have no fixed white; save them as .npy")
        return Image.fromarray(values / 257)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _flat_layout(image: Image.Image, port: Port) -> Layout:
    """A vector takes a picture only of its exact size: any other width would be a blind guess."""
    *batch, length = port.shape or (0,)
    channels, rest = divmod(length, image.width * image.height)
    if set(batch) <= {1, FREE} and not rest and channels in MODE_OF_CHANNELS:
        return Layout(image.height, image.width, channels, "HWC")
    raise UsageError(
        f"it is a picture of {image.width}x{image.height}, and input {port} is not shaped like "
        "one picture of 1, 3 or 4 channels"
    )


def _with_channels(image: Image.Image, channels: int, report: Report) -> Image.Image:
    if image.mode == "F" or channels == FREE:
        return image
    if image.mode == "RGBA" and channels != 4 and np.asarray(image)[..., 3].min() < 255:
        report("laid its transparent parts on white")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if channels == 1 and image.mode != "L":
        report("turned it grey")
    return image.convert(MODE_OF_CHANNELS[channels])


def _grey_as_colour(grey: Array, channels: int) -> Array:
    return np.concatenate([grey, grey, grey, np.full_like(grey, 255)][:channels], axis=2)


def _size_for(image: Image.Image, layout: Layout) -> tuple[int, int]:
    """The input's fixed sides. A free side keeps the picture's proportions."""
    sides = ((layout.width, image.width), (layout.height, image.height))
    zoom = next((fixed / own for fixed, own in sides if fixed != FREE), 1)
    width, height = (max(round(own * zoom), 1) if fixed == FREE else fixed for fixed, own in sides)
    if math.prod((width, height)) > 2**28:
        raise UsageError(f"the model takes it at {width}x{height}, which is too large a picture")
    return width, height
