"""Cases for MediaPipe's transforms. LiteRT has no kernels for them, so definitions judge them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import cases, no_special_values, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import Definition
from lucilite.tools.conformance.generation.operands import Input

MATRIX = "Landmarks2TransformMatrix"
LANDMARKS = "TransformLandmarks"
TENSOR = "TransformTensorBilinear"


def version_2(name: str, *inputs: Input, **options: Any) -> Case:
    case = one_operator(name, *inputs, **options)
    return case.with_graph(operators=(replace(case.graph.operators[0], version=2),))


def _transform(draw: Draw) -> Input:
    """Its entries are multiples of 1/8, so that no rounding moves a sample across an edge."""
    matrix = np.eye(4, dtype=np.float32)
    matrix[:2] += draw.integers(-4, 5, (2, 4)) / 8 * [1, 1, 1, 4]
    return draw.kind()(matrix[None])


def _crop_options(draw: Draw, count: int) -> dict[str, Any]:
    left, right, *others = draw.order(count).tolist()
    return {
        "left_rotation_idx": left,
        "right_rotation_idx": right,
        "subset_idxs": [left, *others],
        "target_rotation_radians": draw.pick(0.0, 0.5),
        "output_height": draw.integer(1, 16),
        "output_width": draw.integer(1, 16),
        "scale_x": draw.pick(1.0, 1.5),
        "scale_y": draw.pick(1.0, 2.0),
    }


@cases(MATRIX, count=4)
def crops_around_landmarks(draw: Draw, name: str, dtype: str) -> Case:
    count = draw.integer(3, 9)
    landmarks = Input(draw.uniform(0, 48, (1, count, 3)).astype(dtype))
    options = _crop_options(draw, count)
    return version_2(name, landmarks, **options).judged_by(Definition(partial(_crop, options)))


def _crop(options: dict[str, Any], landmarks: Array) -> Array:
    """Points are complex numbers here, so that a rotation is a product."""
    points = landmarks[0, :, 0] + 1j * landmarks[0, :, 1].astype(float)
    line = points[options["right_rotation_idx"]] - points[options["left_rotation_idx"]]
    turn = np.exp(1j * (np.angle(line) - options["target_rotation_radians"]))
    upright = points[options["subset_idxs"]] / turn
    x, y = upright.real, upright.imag
    across, down = turn * np.ptp(x) * options["scale_x"], 1j * turn * np.ptp(y) * options["scale_y"]
    corner = (turn * complex(x.min() + x.max(), y.min() + y.max()) - across - down) / 2
    row = np.array([across / options["output_width"], down / options["output_height"], 0, corner])
    return np.array([[row.real, row.imag, [0, 0, 1, 0], [0, 0, 0, 1]]], np.float32)


@cases(LANDMARKS, count=4)
def mapped_landmarks(draw: Draw, name: str, dtype: str) -> Case:
    landmarks = draw.tensor((1, draw.integer(1, 20), draw.pick(2, 3)), dtype)
    transform = _transform(draw)

    def mapped(points: Array, matrix: Array = transform.values) -> Array:
        moved = (points[..., None, :2] * matrix[0, :2, :2]).sum(-1) + matrix[0, :2, 3]
        return np.concatenate([moved, points[..., 2:]], 2)

    return version_2(name, landmarks, transform).judged_by(Definition(mapped))


def _blend(image: Array, x: float, y: float) -> Any:
    """The weighted sum of those of the four pixels around a point that exist."""
    left, top = int(np.floor(x)), int(np.floor(y))
    rows = (row for row in (top, top + 1) if 0 <= row < image.shape[0])
    columns = [column for column in (left, left + 1) if 0 <= column < image.shape[1]]
    return sum(image[r, c] * (1 - abs(y - r)) * (1 - abs(x - c)) for r in rows for c in columns)


@cases(TENSOR, count=4)
def cropped_images(draw: Draw, name: str, dtype: str) -> Case:
    image = draw.tensor((1, *draw.ints(3, 8, 2), draw.pick(1, 3, 32)), dtype)
    transform = _transform(draw)
    height, width = draw.shape(2)

    def cropped(images: Array, matrix: Array = transform.values) -> Array:
        crop = np.zeros((1, height, width, images.shape[3]), np.float32)
        for row, column in np.ndindex(height, width):
            x, y = (matrix[0, :2, [0, 1, 3]].T * [column + 0.5, row + 0.5, 1]).sum(1) - 0.5
            if 0 <= x <= images.shape[2] - 1 and 0 <= y <= images.shape[1] - 1:
                crop[0, row, column] = _blend(images[0], x, y)
        return crop

    case = version_2(name, image, transform, output_height=height, output_width=width)
    return case.judged_by(Definition(cropped))


@cases("Resampler", count=4)
def warped_images(draw: Draw, name: str, dtype: str) -> Case:
    shape = draw.integer(1, 2), *draw.ints(2, 6, 2)
    points = draw.integers(-6, 4 * max(shape) + 2, (*shape, 2)) / 4
    image = draw.tensor((*shape, draw.pick(1, 3, 32)), dtype)
    return one_operator(name, image, Input(points.astype(dtype))).judged_by(Definition(_warped))


def _warped(images: Array, points: Array) -> Array:
    warped = np.zeros_like(images)
    for at in np.ndindex(images.shape[:3]):
        x, y = points[at].tolist()
        if -1 < x < images.shape[2] and -1 < y < images.shape[1]:
            warped[at] = _blend(images[at[0]], x, y)
    return warped


@refusals(MATRIX, "landmark 4, but there are 4")
def landmark_out_of_range(draw: Draw, name: str, dtype: str) -> Case:
    return version_2(name, draw.tensor((1, 4, 3), dtype), **_crop_options(draw, 5))


@refusals(f"{LANDMARKS} {TENSOR}", "must be a 4x4 matrix")
def matrix_of_3x3(draw: Draw, name: str, dtype: str) -> Case:
    x = draw.tensor((1, 4, 2) if name == LANDMARKS else (1, 4, 4, 2), dtype)
    return version_2(name, x, draw.tensor((1, 3, 3), dtype), output_height=2, output_width=2)


@refusals("Resampler", "points .* must have shape")
def points_for_another_size(draw: Draw, name: str, dtype: str) -> Case:
    return one_operator(name, draw.tensor((1, 4, 4, 2), dtype), draw.tensor((1, 3, 4, 2), dtype))


# Beside such a coordinate the others are lost in rounding, which leaves no meaningful crop.
no_special_values(f"{MATRIX}/*inf", f"{MATRIX}/*huge", f"{MATRIX}/*outlier")
