"""Decode an image file as a viewer shows it."""

import io
import re
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array
from lucilite.models.errors import LuciliteError, install_command, install_hint
from lucilite.models.limits import Limits
from lucilite.tools.errors import OptionNeededError
from lucilite.tools.inputs.base import InputOptions, StepLogger

# Pillow reads more formats, but for some of them it starts another program.
_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "TIFF", "PPM")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Pillow has no mode for 16-bit colours, so an image of 8 bits carries them in its `info`: a uint16
# array [height, width, channels], or None if they are just its own values times 257.
DEEP_COLOURS = "16-bit colours"
_ORIENTATION, _BITS_PER_SAMPLE, _PHOTOMETRIC, _SAMPLE_FORMAT = 0x0112, 258, 262, 339  # TIFF tags.
_WHITE_IS_ZERO, _UNSIGNED = 0, 1

_pillow_limit_lock = threading.Lock()


def open_image(
    content: bytes | Image.Image,
    options: InputOptions,
    limits: Limits,
    report: StepLogger,
    keeps_depth: bool = False,
) -> Image.Image:
    """Decode to an upright image of mode L, RGB or RGBA, or of mode F for grey of over 8 bits."""
    try:
        with _pillow_limit_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of damaged EXIF, which viewers ignore.
            # Our memory limit replaces Pillow's own, which refuses a phone's largest photos.
            pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                return _decoded(content, options, limits, report, keeps_depth)
            finally:
                Image.MAX_IMAGE_PIXELS = pillow_limit
    except (LuciliteError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise UsageError(
            f"it is not an image in any of {', '.join(_FORMATS)}, HEIC, AVIF"
        ) from None
    except Exception as error:  # Pillow's decoders raise many exception types.
        raise UsageError(f"the image cannot be read: {' '.join(str(error).split())}") from None


def require_avif() -> None:
    from PIL import features

    if "avif" not in features.get_supported_modules():
        raise UsageError(f"AVIF needs a newer Pillow: {install_command('--upgrade', 'Pillow')}")


def _opened(content: bytes | Image.Image) -> Image.Image:
    if isinstance(content, Image.Image):
        image = content.copy()  # It is changed in place.
        image.info.pop(DEEP_COLOURS, None)  # They may be those of an image that it was made from.
        return image
    box = content[8 : int.from_bytes(content[:4])] if content[4:8] == b"ftyp" else b""
    brands = [box[at : at + 4] for at in range(0, min(len(box), 256), 4)]
    if {b"avif", b"avis"}.intersection(brands):
        require_avif()
        return Image.open(io.BytesIO(content), formats=["AVIF"])
    if set(_HEIF_BRANDS).intersection(brands):
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise UsageError(f"HEIC needs {install_hint('media', 'pillow-heif')}") from None
        # It opens the primary image, and turns it upright.
        return HeifImageFile(io.BytesIO(content))  # type: ignore[no-untyped-call]
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _decoded(
    content: bytes | Image.Image,
    options: InputOptions,
    limits: Limits,
    report: StepLogger,
    keeps_depth: bool,
) -> Image.Image:
    image = _opened(content)
    is_byte_grey = image.mode in ("1", "L") and not image.has_transparency_data
    what = "its {}x{} pixels would take".format(*image.size)
    limits.require("memory", image.width * image.height * (1 if is_byte_grey else 4), what)
    # The extra frames in a phone's JPEG (MPO) or HEIC are previews, depth maps and other takes.
    if getattr(image, "is_animated", False) and image.format not in ("MPO", "HEIF"):
        raise UsageError("it has several pages or frames; save each as a file of its own")
    has_16_bits = ";16" in str(getattr(image, "tile", "")) and image.format != "BMP"
    is_deep = has_16_bits or (image.format == "HEIF" and image.info["bit_depth"] > 8)
    is_deep_colour = is_deep and image.mode.startswith("RGB")
    if is_deep_colour and not keeps_depth:
        report(f"read its {image.info.get('bit_depth', 16)}-bit colours to 8 bits")
    # Pillow keeps only the high byte, so --range cannot recover pixels of 8 to 14 bits.
    is_dark = is_deep_colour and has_16_bits and np.asarray(image)[..., :3].max() < 2**6
    if is_dark and not options.integers:
        cause = "its 16-bit colours are so dark that they may use only 14 bits or fewer"
        raise OptionNeededError.of(cause, "--integers stored", "if it is dark; or rescale it")
    if image.getexif().get(_ORIENTATION, 1) in range(2, 9):
        report("turned it upright, as its EXIF data says")
    if image.format == "TIFF":  # Its tags are not in `info`, which is all that a copy keeps.
        with suppress(Exception):  # Damaged tags are no reason to refuse the pixels.
            image.info["exif"] = image.getexif().tobytes()
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        grey = _deep_grey(image)
        grey.info = {key: x for key, x in image.info.items() if key != "transparency"}
        return grey
    mode = "RGBA" if image.has_transparency_data else "L" if is_byte_grey else "RGB"
    if is_deep_colour and keeps_depth and isinstance(content, bytes):
        limits.require("memory", image.width * image.height * 16, what)
        image.info[DEEP_COLOURS] = _deep_colours(content, image) if image.mode == mode else None
    return image if image.mode == mode else image.convert(mode)


def _deep_colours(content: bytes, image: Image.Image) -> Array | None:
    if image.format == "HEIF":
        from pillow_heif import open_heif

        return np.array(open_heif(content, convert_hdr_to_8bit=False))
    # With the byte order swapped, the high bytes that Pillow keeps are the low ones.
    again: Any = _opened(content)
    is_png, tiles = image.format == "PNG", []
    for tile in again.tile:
        mode, *others = [tile[3]] if is_png else tile[3]
        if not (found := re.fullmatch("(RGBA?;16)([BLN])", mode)):
            return None
        is_big_endian = found[2] == "B" or (found[2] == "N" and sys.byteorder == "big")
        mode = found[1] + ("L" if is_big_endian else "B")
        swapped = (*tile[:3], mode if is_png else (mode, *others))
        tiles.append(getattr(tile, "_make", tuple)(swapped))
    again.tile = tiles
    ImageOps.exif_transpose(again, in_place=True)
    return np.asarray(np.asarray(image, np.uint16) << 8 | np.asarray(again))


def _deep_grey(image: Image.Image) -> Image.Image:
    """Scale grey of 9 to 16 bits to floats from 0 to 255. Pillow leaves it unscaled."""
    tags = getattr(image, "tag_v2", {})
    (bits,), (kind,) = tags.get(_BITS_PER_SAMPLE, (16,)), tags.get(_SAMPLE_FORMAT, (_UNSIGNED,))
    if image.mode == "F" or bits > 16 or kind != _UNSIGNED:
        raise UsageError("its signed or 32-bit values have no fixed white; save them as .npy")
    levels = np.asarray(image, np.float32) / np.float32((2**bits - 1) / 255)
    return Image.fromarray(255 - levels if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO else levels)
