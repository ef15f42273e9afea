"""Draw a result as an image: an output's pixels, a segmenter's classes or a detector's boxes."""

import numpy as np
from PIL import Image

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import shell_quoted
from lucilite.models.metadata import Normalization
from lucilite.tools.decoders.segmenter import best_classes
from lucilite.tools.decoders.tensors import OutputTensor
from lucilite.tools.errors import UnclearModelError
from lucilite.tools.inputs.base import StepLogger
from lucilite.tools.inputs.images.layouts import layout_of
from lucilite.tools.inputs.images.normalization import as_pixels
from lucilite.tools.outputs.classes import class_axes, is_score_map, origins
from lucilite.tools.outputs.drawing import MAX_CLASSES, coloured, draw_answer
from lucilite.tools.outputs.image_range import output_range
from lucilite.tools.outputs.result import RunResult
from lucilite.tools.pictures.encoding import encode_picture

_MAX_MAP_STRIDE = 8  # Input pixels for each pixel of a segmentation map, along one side.
# The largest factor between the aspect ratios of an output image and the input image.
_MAX_ASPECT_FACTOR, _MAX_ASPECT_FACTOR_WITHOUT_CHANNELS = 4, 1.5


def encode_image(
    result: RunResult, suffix: str, normalization: Normalization | None, report: StepLogger
) -> bytes:
    return encode_picture(as_image(result, normalization, report), suffix, report)


def picture_output(result: RunResult) -> OutputTensor | None:
    """The output of a picture-to-picture model, if exactly one is a picture."""
    found = [
        each for each in _numeric(result) if each.class_map is not None or _is_image(each, result)
    ]
    return found[0] if len(found) == 1 and found[0].class_map is None else None


def _numeric(result: RunResult) -> list[OutputTensor]:
    return [output for output in result.outputs if output.array.dtype.kind in "biuf"]


def as_image(result: RunResult, chosen: Normalization | None, report: StepLogger) -> Image.Image:
    if picture := result.picture or draw_answer(result):
        return picture
    output, axes = _output_to_draw(result)
    if axes:
        report("coloured each pixel by its highest score")
    class_map = best_classes(output.port, output.array, axes) if axes else output.class_map
    if class_map is not None:
        return coloured(result.image.at_own_size(class_map) if result.image else class_map)
    image = _of_pixels(output, output_range(result, output, chosen, report))
    is_transposed = result.image and result.image.is_transposed
    return image.transpose(Image.Transpose.TRANSPOSE) if is_transposed else image


def _of_pixels(output: OutputTensor, normalization: Normalization) -> Image.Image:
    layout = layout_of(output.array.shape)
    assert layout is not None
    pixels = as_pixels(layout.pixels_from(output.real), normalization).round().astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if layout.channels == 1 else pixels)


def _output_to_draw(result: RunResult) -> tuple[OutputTensor, list[int]]:
    """The one image among the outputs, or else the one map of scores with its class axes."""
    numeric = _numeric(result)
    found: list[tuple[OutputTensor, list[int]]] = [
        (each, []) for each in numeric if each.class_map is not None or _is_image(each, result)
    ]
    found = found or [(each, axes) for each in numeric if (axes := _score_axes(each, result))]
    if len(found) > 1:
        largest, _ = max(found, key=lambda each: each[0].array.size)
        cause = f"outputs {[output.port.name for output, _ in found]} could each be the image"
        raise UnclearModelError.of(
            cause, f"--select {shell_quoted(largest.port.name)}", "or another"
        )
    if not found:
        shapes = ", ".join(str(list(output.array.shape)) for output in result.outputs)
        raise UsageError(f"no output is shaped like an image ({shapes}); write .npy, .npz or .json")
    return found[0]


def _is_image(output: OutputTensor, result: RunResult) -> bool:
    """Boxes, keypoints and features also have two long axes, but not the input's aspect ratio."""
    layout, source = layout_of(output.array.shape), result.input_layout
    if layout is None:
        return False
    if output.port.metadata.normalization or layout == source:
        return True
    if 1 in (layout.height, layout.width):
        return False
    if source is None or 1 in (source.height, source.width):
        return "C" in layout.axes
    factor = layout.height * source.width / (layout.width * source.height)
    limit = _MAX_ASPECT_FACTOR if "C" in layout.axes else _MAX_ASPECT_FACTOR_WITHOUT_CHANNELS
    return 1 / limit <= factor <= limit


def _score_axes(output: OutputTensor, result: RunResult) -> list[int]:
    """A segmenter's scores have a high resolution, unlike a feature map or a grid of boxes."""
    shape, source = output.array.shape, result.input_layout
    if not is_score_map(output.array):
        return []
    axes = class_axes(shape, source, origins(result.entry.graph).get(output.port.index))
    least_height = source.height / _MAX_MAP_STRIDE if source else 0
    return [x for x in axes if shape[x] <= MAX_CLASSES and shape[1 + (x == 1)] >= least_height]
