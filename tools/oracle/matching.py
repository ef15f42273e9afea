"""What it means for two results to match."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.graph import Shape

# Float sums round differently in another order or with fused multiply-adds, and that error depends
# on the size of the terms, not of the result. So the tolerance is a fraction of the tensor's
# largest finite value: about 100 float32 roundings for one operator, and 1,000 for a whole model.
OPERATOR_TOLERANCE = 1e-5
MODEL_TOLERANCE = 1e-4
# Where float16 values between operators are not seen, each may have rounded to either neighbour.
FLOAT16_TOLERANCE = 4 * 2.0**-10

# Clamps turn infinities into the largest float, and later operators scale that down. A value whose
# square overflows float32 is assumed to be one of these, and does not set the others' tolerance.
_HUGE = 2.0**64
# A backend may take subnormal terms for 0. About a thousand of them can add up to this.
FLUSHING_ERROR = 2.0**-116


@dataclass(frozen=True)
class Difference:
    """How far one array is from the expected one."""

    size: int
    count: int = 0  # Elements that do not match.
    largest: float = 0  # In steps for integers, and absolute for floats, even within tolerance.
    relative: float | None = None  # For floats: the error as a fraction of the expected `scales`.
    first: Shape | None = None  # The position of the first element that does not match.
    actual: Any = None  # The two values at `first`; if that is None, the two types and shapes.
    expected: Any = None

    @property
    def matches(self) -> bool:
        return self.count == 0

    @property
    def amount(self) -> str:
        if self.first is None and self.count:
            return "type or shape"
        if self.relative is None:
            return f"{self.largest:.0f} step{'' if self.largest == 1 else 's'}"
        return f"{self.largest:.2g} ({self.relative:.1e} relative)"

    def __str__(self) -> str:
        if self.matches:
            return "all match"
        if self.first is None:
            return f"{self.actual} for {self.expected}"
        return (
            f"{self.count} of {self.size} differ, by up to {self.amount};"
            f" the first is at {list(self.first)}: {self.actual!r} for {self.expected!r}"
        )


def difference(
    actual: Array,
    expected: Array,
    tolerance: float = OPERATOR_TOLERANCE,
    negligible: float = 0,
    steps: int = 0,
) -> Difference:
    """Integers must be identical, and floats within tolerance; a tolerance of 0 compares bits.

    Floats also match if they differ by no more than `negligible`, and integers by `steps`.
    """
    is_text = expected.dtype.kind in "OS"
    if actual.shape != expected.shape or not (is_text or actual.dtype == expected.dtype):
        forms = [f"{array.dtype}{list(array.shape)}" for array in (actual, expected)]
        return Difference(expected.size, max(expected.size, 1), 0, None, None, *forms)
    ours, theirs = actual.reshape(-1), expected.reshape(-1)
    relative = None
    if is_text:
        wrong, largest = ours.astype(object) != theirs.astype(object), 0.0
    elif is_exact(expected):
        wrong = ours != theirs
        distances = _distances(ours[wrong], theirs[wrong])
        wrong[np.flatnonzero(wrong)], largest = distances > steps, float(distances.max(initial=0))
    else:
        errors = float_errors(ours, theirs)
        with np.errstate(all="ignore"):
            ratios = errors / scales(theirs)
        ratios[errors <= negligible] = 0
        wrong = ratios > tolerance if tolerance else _other_bits(ours, theirs)
        largest = float(errors.max(initial=0))
        relative = float(ratios.max(initial=0, where=errors > 0))
    if not wrong.any():
        return Difference(expected.size, 0, largest, relative)
    at = int(wrong.argmax())
    first = tuple(map(int, np.unravel_index(at, expected.shape)))
    values = ours.item(at), theirs.item(at)
    return Difference(expected.size, int(wrong.sum()), largest, relative, first, *values)


def is_exact(array: Array) -> bool:
    """Whether values of this type must be identical to match."""
    return array.dtype.kind in "iubOS"


def scales(values: Array) -> Array:
    """For each float, the magnitude that its tolerance is relative to: the tensor's largest.

    Infinities, NaN and the type's largest value never count. Huge values count only for each other.
    """
    magnitudes = np.abs(_widened(values))
    limit = np.finfo(np.float16 if values.dtype == np.float16 else magnitudes.dtype).max
    counts, is_huge = magnitudes < limit, magnitudes >= _HUGE
    largest = magnitudes.max(initial=0, where=counts)
    largest_ordinary = magnitudes.max(initial=0, where=counts & ~is_huge)
    return np.asarray(np.where(is_huge, largest, largest_ordinary))


def _widened(values: Array) -> Array:
    return values if values.dtype.itemsize >= 4 else values.astype(np.float32)


def float_errors(actual: Array, expected: Array) -> Array:
    """Equal infinities and two NaNs are no error; any other pair with a NaN is an infinite one."""
    actual, expected = _widened(actual), _widened(expected)
    with np.errstate(all="ignore"):
        errors: Array = np.abs(actual - expected)
    if (odd := np.isnan(errors)).any():
        ours, theirs = actual[odd], expected[odd]
        errors[odd] = np.where((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), 0, np.inf)
    return errors


def _other_bits(actual: Array, expected: Array) -> Array:
    bits = np.dtype((np.void, expected.itemsize))
    return np.asarray(np.ascontiguousarray(actual).view(bits) != expected.copy().view(bits))


def _distances(actual: Array, expected: Array) -> Array:
    # The larger minus the smaller, modulo 2**64, is right for every integer type.
    high, low = np.maximum(actual, expected), np.minimum(actual, expected)
    return np.asarray(high.astype(np.uint64) - low.astype(np.uint64))
