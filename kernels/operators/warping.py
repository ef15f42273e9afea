"""MediaPipe's operators that crop a feature map around landmarks, or warp it by a flow field.

A transform is a 4x4 matrix whose first two rows map a point (x, y, 0, 1) of a crop to the image.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.traced_moves import rows_at
from lucilite.kernels.bases.tracing import Traced, TracedKernel, computed_once
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Operator, Shape

_ONLY_IN_MEDIAPIPE = "It follows MediaPipe's kernel; LiteRT has none for the CPU."


class TransformKernel(TracedKernel):
    types = (FLOAT32,)
    max_version = 2
    differences = (_ONLY_IN_MEDIAPIPE,)

    @classmethod
    def require_known(cls, operator: Operator) -> None:
        """Version 1 has other options and another geometry, and MediaPipe no longer runs it."""
        super().require_known(operator)
        if operator.version < cls.max_version:
            raise KernelError(f"its version is {operator.version}; accepted: {cls.max_version}")


@dataclass(frozen=True)
class CropSize:
    output_height: int
    output_width: int

    def __post_init__(self) -> None:
        if min(self.output_height, self.output_width) < 1:
            raise KernelError(f"its crop, {self.output_height}x{self.output_width}, is empty")


@dataclass(frozen=True)
class CropOptions(CropSize):
    subset_idxs: Any
    left_rotation_idx: int
    right_rotation_idx: int
    scale_x: float
    scale_y: float
    target_rotation_radians: float = 0.0


@register("Landmarks2TransformMatrix")
class LandmarksToTransform(TransformKernel):
    """The transform of a crop around some landmarks, turned so that two others are at an angle."""

    options: CropOptions

    def configure(self, landmarks: Operand) -> Shape:
        landmarks.require_rank(3)
        options, count = self.options, landmarks.shape[1]
        landmarks.require_shape((1, count, 3))
        if not (isinstance(options.subset_idxs, list) and options.subset_idxs):
            raise KernelError("option subset_idxs must list some landmarks")
        chosen = [options.left_rotation_idx, options.right_rotation_idx, *options.subset_idxs]
        for index in chosen:
            if not (isinstance(index, int) and 0 <= index < count):
                raise KernelError(f"its options name landmark {index!r}, but there are {count}")
        if not (options.scale_x > 0 and options.scale_y > 0):
            raise KernelError("options scale_x and scale_y must be positive")
        self.chosen = np.array(chosen)
        return 1, 4, 4

    def execute(self, landmarks: Array) -> Any:
        options, points = self.options, landmarks[0].take(self.chosen, 0)
        x, y = points[:, 0], points[:, 1]
        angle = np.arctan2(y[1:2] - y[:1], x[1:2] - x[:1]) - options.target_rotation_radians
        cos, sin = computed_once(np.cos(angle)), computed_once(np.sin(angle))

        # The landmarks' bounding box, along the crop's own axes.
        left, width = _widened(cos * x[2:] + sin * y[2:], options.scale_x)
        top, height = _widened(cos * y[2:] - sin * x[2:], options.scale_y)
        step_x, step_y = width / options.output_width, height / options.output_height
        zero, last_rows = np.zeros(1, np.float32), np.eye(4, dtype=np.float32)[2:].ravel()
        x_row = cos * step_x, -sin * step_y, zero, cos * left - sin * top
        y_row = sin * step_x, cos * step_y, zero, sin * left + cos * top
        return np.concatenate([*x_row, *y_row, last_rows]).reshape(1, 4, 4)


def _widened(coordinates: Array, factor: float) -> tuple[Any, Any]:
    """The start and the length of the coordinates' range, scaled about its middle."""
    low, high = coordinates.min(keepdims=True), coordinates.max(keepdims=True)
    length = (high - low) * factor
    return (low + high - length) / 2, length


@register("TransformLandmarks")
class TransformLandmarks(TransformKernel):
    """Maps landmarks from a crop to the image. A third coordinate stays as it is."""

    def configure(self, landmarks: Operand, transform: Operand) -> Shape:
        landmarks.require_rank(3)
        if landmarks.shape[::2] not in ((1, 2), (1, 3)):
            raise KernelError(f"landmarks {landmarks} must be [1, count, 2] or [1, count, 3]")
        _require_transform(transform)
        return landmarks.shape

    def execute(self, landmarks: Array, transform: Array) -> Any:
        parts = _transformed(landmarks[..., :1], landmarks[..., 1:2], transform)
        return np.concatenate([*parts, landmarks[..., 2:]] if landmarks.shape[2] > 2 else parts, 2)


@register("TransformTensorBilinear")
class TransformTensor(TransformKernel):
    """A crop of an image, sampled at its pixels' centres. Pixels outside the image are zeros."""

    keeps_range = True
    is_discontinuous = True
    options: CropSize

    def configure(self, image: Operand, transform: Operand) -> Shape:
        _require_image(image)
        image.require_shape((1, *image.shape[1:]))
        _require_transform(transform)
        shape = 1, self.options.output_height, self.options.output_width, image.shape[3]
        self.require_room(math.prod(shape), "its samples")
        return shape

    def execute(self, image: Array, transform: Array) -> Any:
        rows, columns = np.indices(self.output.shape[:3], np.float32, sparse=True)[1:]
        x, y = _transformed(columns[..., None], rows[..., None], transform, origin=0.5)
        _, height, width, _ = image.shape
        is_inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        return _sampled(image, x, y, is_inside)


@register("Resampler")
class Resampler(TracedKernel):
    """Samples an image at the point (x, y) that is given for each pixel. Zeros surround it."""

    types = (FLOAT32,)
    keeps_range = True
    differences = (_ONLY_IN_MEDIAPIPE,)

    def configure(self, image: Operand, points: Operand) -> Shape:
        _require_image(image)
        points.require_type([FLOAT32], "points")
        points.require_shape((*image.shape[:3], 2), "points")
        return image.shape

    def execute(self, image: Array, points: Array) -> Any:
        x, y, (_, height, width, _) = points[..., :1], points[..., 1:], image.shape
        return _sampled(image, x, y, (x > -1) & (x < width) & (y > -1) & (y < height))


def _require_image(image: Operand) -> None:
    image.require_rank(4)
    if not 0 < math.prod(image.shape[:3]) < 2**31:
        raise KernelError(f"image {image} must have from 1 to 2**31 - 1 pixels")


def _require_transform(transform: Operand) -> None:
    transform.require_type([FLOAT32], "transform")
    if transform.size != 16:
        raise KernelError(f"transform {transform} must be a 4x4 matrix")


def _transformed(x: Array, y: Array, transform: Array, origin: float = 0) -> list[Any]:
    """The mapped x and y. All coordinates count from `origin`, which 0.5 makes a pixel's centre."""
    entries, mapped = transform.reshape(16, 1), []
    for row in 0, 4:
        along_x, along_y, shift = entries[row], entries[row + 1], entries[row + 3]
        if origin:
            shift = shift + ((along_x + along_y) * origin - origin)
        mapped.append(computed_once(along_x * x + along_y * y + shift))
    return mapped


def _sampled(image: Array, x: Array, y: Array, is_wanted: Array) -> Any:
    """Interpolate at points of [batch, rows, columns, 1]. Those that are not wanted give zeros."""
    (batch, height, width, channels), zero = image.shape, np.float32(0)
    pixels = image.reshape(-1, channels)
    first_rows = np.arange(0, batch * height, height, dtype=np.int32).reshape(-1, 1, 1, 1)
    x, y = (computed_once(np.where(is_wanted, each, zero)) for each in (x, y))
    left, top = np.floor(x), np.floor(y)

    def corner(down: int, across: int) -> Any:
        row, column = top.astype(np.int32) + down, left.astype(np.int32) + across
        exists = is_wanted & (row >= 0) & (row < height) & (column >= 0) & (column < width)
        at = np.where(exists, (first_rows + row) * width + column, np.int32(0)).reshape(-1)
        found = rows_at(pixels, at) if isinstance(at, Traced) else pixels.take(at, 0)
        return np.where(exists, found.reshape(*x.shape[:3], channels), zero)

    rightward, downward = x - left, y - top
    upper, lower = (
        (1 - rightward) * corner(down, 0) + rightward * corner(down, 1) for down in (0, 1)
    )
    return (1 - downward) * upper + downward * lower
