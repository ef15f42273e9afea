"""Real values of tensors, and measures of how far they are apart."""

import math
from dataclasses import dataclass

import numpy as np

from lucilite.kernels.fixed_point import quantize
from lucilite.models.element_type import Array
from lucilite.models.graph import Tensor


@dataclass
class Noise:
    """Sums of squares over all calls."""

    signal: float = 0
    error: float = 0
    count: int = 0

    def add(self, right: Array, measured: Array) -> "Noise":
        right = right.astype(np.float64).ravel()
        with np.errstate(all="ignore"):
            error = measured.ravel() - right
            is_finite = np.isfinite(right)
            self.signal += float(np.square(right[is_finite]).sum())
            self.error += float(np.square(error[is_finite]).sum())
        self.count += right.size
        return self

    @property
    def decibels(self) -> float:
        """The signal-to-noise ratio."""
        if self.error == 0:
            return math.inf
        ratio = self.signal / self.error
        return 10 * math.log10(ratio) if ratio > 0 else -math.inf


def affine(tensor: Tensor) -> tuple[float, int] | None:
    """The scale and zero point of a quantized activation."""
    found = tensor.quantization
    if found is None or found.is_per_channel or tensor.type.dtype.kind not in "iu":
        return None
    scale = float(found.scales[0])
    return (scale, int(found.zero_points[0])) if 0 < scale < math.inf else None


def real(tensor: Tensor, stored: Array) -> Array:
    if parameters := affine(tensor):
        return np.asarray((stored.astype(np.float32) - parameters[1]) * np.float32(parameters[0]))
    return stored


def stored_in(tensor: Tensor, values: Array) -> Array:
    """Real values as the tensor holds them."""
    if parameters := affine(tensor):
        return np.asarray(quantize(values.astype(np.float32), *parameters, tensor.type))
    return values.astype(tensor.type.dtype)


def count_saturated(tensor: Tensor, values: Array) -> int:
    """How many real values lie more than a step beyond what the tensor can hold."""
    if not (parameters := affine(tensor)):
        return 0
    (scale, zero_point), (low, high) = parameters, tensor.type.limits
    least, most = (low - 1 - zero_point) * scale, (high + 1 - zero_point) * scale
    return int(np.count_nonzero((values < least) | (values > most)))
