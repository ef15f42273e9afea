"""Read a picture, and bring it to an input's size, channels, layout and values."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputOptions, Pieces, Report, SourcePicture
from lucilite.interpreter.inputs.casting import from_real
from lucilite.interpreter.inputs.layouts import MODE_OF_CHANNELS, Layout, layout_of
from lucilite.interpreter.inputs.normalization import input_normalization, normalize
from lucilite.interpreter.ports import FREE, Port
from lucilite.models.element_type import Array

# Pillow knows more, but some of those start other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "TIFF", "PPM")
_ORIENTATION_TAG = 0x0112


def read_picture(content: bytes, port: Port, options: InputOptions, report: Report) -> Pieces:
    image = _open(content, report)
    layout = layout_of(port.shape) or _flat_layout(image, port)
    if "CH" in layout.axes and layout.channels > 1:
        report(f"put the channels first, as {list(port.shape)} looks like NCHW")
    if layout.channels > 1 and image.mode in ("L", "F"):
        report("repeated its grey in each colour")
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
    except UnidentifiedImageError:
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
    if width * height > 2**28:
        raise UsageError(f"the model takes it at {width}x{height}, which is too large a picture")
    return width, height
