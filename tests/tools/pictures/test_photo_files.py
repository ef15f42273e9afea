"""What a photo's file holds besides its 8-bit colours, on the way in and on the way out."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from lucilite.models.errors import install_command
from tests.tools.pictures.samples import RANGES, STRIDES, doubled, noise, smooth, upscaler
from tests.tools.run.samples import chain, echo, save_image

Tag, IFD = ExifTags.Base, ExifTags.IFD
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SIDES = pytest.mark.parametrize("side", [-1, 16], ids=["dynamic", "fixed"])


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Make: "Acme"})
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "2020:01:02 03:04:05", Tag.ExifImageWidth: 24}
    exif[IFD.GPSInfo] = {1: "N"}
    return exif.tobytes()


def save_photo(path, pixels, **options):
    if Path(path).suffix != ".heic":
        return save_image(path, pixels, **options)
    heif = pytest.importorskip("pillow_heif")
    file = heif.from_pillow(Image.fromarray(pixels))
    file.info.update(options)
    file.save(path, quality=95)
    return path


def through_ffmpeg(path):
    """A second decoder, which keeps 16-bit colours."""
    with pytest.importorskip("av").open(path) as container:
        return next(container.decode()).to_ndarray(format="rgba64le")


def save_deep(path, values):
    av = pytest.importorskip("av")
    frame = av.VideoFrame.from_ndarray(values, "rgb48le" if values.shape[2] == 3 else "rgba64le")
    is_png = path.endswith(".png")
    codec = av.CodecContext.create("png" if is_png else "tiff", "w")
    codec.height, codec.width, _ = values.shape
    codec.pix_fmt = frame.format.name.replace("le", "be" if is_png else "le")
    Path(path).write_bytes(b"".join(map(bytes, codec.encode(frame) + codec.encode())))
    return path


@pytest.mark.parametrize(
    ("source", "target"),
    [("jpg", x) for x in ("jpg", "png", "webp", "tif", "avif")]
    + [(x, "jpg") for x in ("png", "webp", "tif", "avif", "heic")],
)
def test_the_profile_and_the_exif_data_survive_upright(run, source, target):
    pixels = smooth(32, 48)
    photo = save_photo(f"in.{source}", pixels, exif=camera_exif(), icc_profile=PROFILE)
    assert run(upscaler(16), photo, "-o", f"out.{target}", *RANGES).status == 0
    result = Image.open(f"out.{target}")
    exif = result.getexif()
    assert result.info["icc_profile"] == PROFILE
    assert (exif[Tag.Make], exif.get(Tag.Orientation, 1)) == ("Acme", 1)
    camera = exif.get_ifd(IFD.Exif)
    assert (camera[Tag.DateTimeOriginal], camera[Tag.ExifImageWidth]) == ("2020:01:02 03:04:05", 64)
    assert exif.get_ifd(IFD.GPSInfo) == {1: "N"}
    assert np.abs(np.asarray(result, int) - doubled(np.rot90(pixels, -1))).mean() < 4


def test_a_profile_for_other_colours_is_left_out(run):
    cmyk = PROFILE[:16] + b"CMYK" + PROFILE[20:]
    Image.fromarray(smooth(8, 8)).convert("CMYK").save("in.jpg", icc_profile=cmyk)
    run(upscaler(), "in.jpg", "-o", "out.png", *RANGES)
    assert "icc_profile" not in Image.open("out.png").info


def test_a_grey_photo_keeps_its_grey_profile(run):
    grey = PROFILE[:16] + b"GRAY" + PROFILE[20:]
    run(upscaler(), save_image("in.png", noise(8, 8), icc_profile=grey), "-o", "out.png", *RANGES)
    assert Image.open("out.png").info["icc_profile"] == grey
    np.testing.assert_array_equal(Image.open("out.png"), doubled(noise(8, 8)))


@SIDES
@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_transparency_survives_and_does_not_tint_the_colours(run, side, suffix):
    pixels = np.dstack([noise(20, 30, 3), smooth(20, 30)[..., 0]])
    run(upscaler(side), save_image("in.png", pixels), "-o", f"out.{suffix}", *RANGES)
    result = np.asarray(Image.open(f"out.{suffix}"), int)
    np.testing.assert_array_equal(result[..., :3], doubled(pixels[..., :3]))
    alpha = Image.fromarray(pixels[..., 3]).resize((60, 40), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(result[..., 3], alpha, atol=1)


@pytest.mark.parametrize(
    ("words", "expected"), [(["out.jpg"], 255), (["out.png", "--background", "black"], 0)]
)
def test_without_alpha_the_result_is_on_a_background(run, words, expected):
    pixels = np.zeros((16, 16, 4), np.uint8)
    pixels[:, :8] = 90, 90, 90, 255
    run(upscaler(), save_image("in.png", pixels), "-o", *words, *RANGES)
    result = np.asarray(Image.open(words[0]), int)
    np.testing.assert_allclose(result[0, [0, -1]], [[90] * 3, [expected] * 3], atol=1)


@SIDES
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_grey_survives(run, side, channels):
    values, model = noise(20, 30, dtype=np.uint16), upscaler(side, channels)
    for suffix in ("png", "tif", "bmp"):
        run(model, save_image("in.png", values), "-o", f"out.{suffix}", *RANGES)
        expected = doubled(values) if suffix != "bmp" else (doubled(values) / 257).round()
        np.testing.assert_array_equal(Image.open(f"out.{suffix}"), expected)


@SIDES
@pytest.mark.parametrize(("suffix", "channels"), [("png", 3), ("png", 4), ("tif", 3)])
def test_16_bit_colours_survive_in_png(run, side, suffix, channels):
    values = noise(20, 30, channels, dtype=np.uint16)
    run(upscaler(side), save_deep(f"in.{suffix}", values), "-o", "out.png", *RANGES)
    np.testing.assert_array_equal(through_ffmpeg("out.png")[..., :3], doubled(values[..., :3]))
    assert Image.open("out.png").mode == "RGBA"[:channels]


def test_an_8_bit_model_still_writes_16_bits_for_a_16_bit_photo(run):
    photo = save_deep("in.png", smooth(10, 12).astype(np.uint16) * 257)
    run("demo", photo, "-o", "deep.png")
    run("demo", save_image("plain.png", smooth(10, 12)), "-o", "out.png")
    assert Path("deep.png").read_bytes()[24] == 16  # The bit depth, in the header.
    np.testing.assert_array_equal(through_ffmpeg("deep.png")[..., :3] / 257, Image.open("out.png"))


@SIDES
def test_a_luma_model_gets_y_and_the_colour_is_enlarged_beside_it(run, side):
    photo = Image.fromarray(smooth(20, 30) + noise(20, 30, 1) // 8)
    run(
        upscaler(side, channels=1),
        save_image("in.png", np.asarray(photo)),
        "-o",
        "out.png",
        *RANGES,
    )
    result = np.asarray(Image.open("out.png").convert("YCbCr"), int)
    enlarged = np.asarray(photo.resize((60, 40), Image.Resampling.BICUBIC).convert("YCbCr"))
    np.testing.assert_allclose(result[..., 0], doubled(photo.convert("L")), atol=1)
    np.testing.assert_allclose(result[..., 1:], enlarged[..., 1:], atol=1)


@pytest.mark.parametrize("side", [-1, 20])
def test_the_colour_stays_in_place_when_a_luma_model_trims_the_borders(run, side):
    photo, model = Image.fromarray(smooth(20, 20)), upscaler(side, 1, blurs=3, padding="VALID")
    run(model, save_image("in.png", np.asarray(photo)), "-o", "out.png", *RANGES)
    enlarged = photo.resize((28, 28), Image.Resampling.BICUBIC, (3, 3, 17, 17))
    result, expected = (
        np.asarray(x.convert("YCbCr"), int) for x in (Image.open("out.png"), enlarged)
    )
    np.testing.assert_allclose(result[..., 1:], expected[..., 1:], atol=2)


@pytest.mark.parametrize(("weights", "mode"), [([1 / 3] * 3, "RGB"), ([-1, 0, 1], "L")])
def test_a_luma_denoiser_keeps_the_colour_and_an_edge_filter_does_not(run, weights, mode):
    weights = np.float32(weights).reshape(1, 1, 3, 1)
    model = chain([1, -1, -1, 1], ("CONV_2D", weights, None, {"padding": "SAME", **STRIDES}))
    run(model, save_image("in.png", smooth(20, 30)), "-o", "out.png", *RANGES)
    assert Image.open("out.png").mode == mode


def pixels_read(run, path):
    return run(echo([1, -1, -1, 3]), path, "--range", "0,255", "--json").values()[0]


@pytest.mark.parametrize("name", ["in.heic", "in.avif", "in.jfif"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_phones_formats_are_read_upright(run, name, orientation):
    photo = save_photo(name, smooth(32, 48), exif=camera_exif(orientation), quality=95)
    upright = np.rot90(smooth(32, 48), -(orientation == 6))
    assert np.abs(pixels_read(run, photo) - upright).mean() < 3
    assert np.abs(pixels_read(run, Path(photo).rename("renamed.jpg")) - upright).mean() < 3


def test_of_several_pictures_in_a_file_the_primary_one_is_read(run):
    first, second = Image.fromarray(smooth(32, 48)), Image.new("RGB", (16, 16))
    first.save("in.jpg", "MPO", save_all=True, append_images=[second], quality=95)
    heif = pytest.importorskip("pillow_heif").from_pillow(second)
    heif.add_from_pillow(first)
    heif.save("in.heic", primary_index=1, quality=95)
    for name in ("in.jpg", "in.heic"):
        assert np.abs(pixels_read(run, name) - smooth(32, 48)).mean() < 3


def test_a_10_bit_heic_is_read_and_keeps_its_depth(run):
    values = np.tile(np.linspace(20000, 24000, 64).astype(np.uint16)[:, None], (32, 1, 3))
    heif = pytest.importorskip("pillow_heif").from_bytes("RGB;16", (64, 32), values.tobytes())
    heif.save("in.heic", quality=-1, chroma=444)
    np.testing.assert_allclose(pixels_read(run, "in.heic"), values / 257, atol=1.1)
    run(upscaler(), "in.heic", "-o", "out.png", *RANGES)
    np.testing.assert_allclose(through_ffmpeg("out.png")[..., :3] * 1.0, doubled(values), atol=100)


@pytest.mark.parametrize("name", ["in.heic", "in.avif"])
def test_a_truncated_file_is_refused(run, name):
    content = Path(save_photo(name, noise(32, 48, 3))).read_bytes()
    Path(name).write_bytes(content[: len(content) // 2])
    run(upscaler(), name, "-o", "out.png", *RANGES).refused(name)


def test_without_the_extra_the_error_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    Path("in.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    finished = run(upscaler(), "in.heic", *RANGES)
    finished.refused(install_command("pillow-heif"))
