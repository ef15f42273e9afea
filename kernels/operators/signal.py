"""The custom operators of TFLite Micro's audio front end, which turn a frame into features.

Their integer arithmetic wraps around where TFLite Micro's does.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.fixed_point_fourier import real_transform
from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import Bounds
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32, INT16, INT32, UINT32, UINT64
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape

_UNSIGNED = "generated code has no unsigned arithmetic of 32 or 64 bits"
_INT32_MAX = 2**31 - 1


def _require_within(name: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise KernelError(f"{name} is {value}; it takes {low} to {high}")


def _require_vector(x: Operand, element_type: ElementType, length: int, role: str) -> None:
    x.require_type([element_type], role)
    x.require_shape((length,), role)


def _bit_length(x: Array) -> Array:
    return np.asarray(np.frexp(x.astype(np.float64))[1], np.int64)


def _bits_after_leading_one(x: Array, count: int) -> Array:
    """The first bits of the fraction, if each uint32 were written as 1.fraction * 2**n."""
    return np.asarray(((x.astype(np.int64) << count + 1) >> _bit_length(x)) % 2**count)


@dataclass(frozen=True)
class SignalWindowOptions:
    shift: int


@register("SignalWindow")
class SignalWindow(TracedKernel):
    """Multiplies the last axis by fixed-point weights."""

    types = (INT16,)
    options: SignalWindowOptions

    def configure(self, x: Operand, weights: Operand) -> Shape:
        if not x.rank:
            raise KernelError(f"input {x} needs at least one axis")
        _require_vector(weights, INT16, x.shape[-1], "weights")
        _require_within("shift", self.options.shift, 0, 31)
        return x.shape

    def execute(self, x: Array, weights: Array) -> Any:
        products = x.astype(np.int32) * weights.astype(np.int32)
        return np.clip(products >> self.options.shift, *INT16.limits).astype(np.int16)


@register("SignalFftAutoScale")
class SignalAutoScale(Kernel):
    """Shifts a frame left as far as its peak allows. Also gives the shift."""

    types = (INT16,)
    why_not_compiled = "its search for the peak depends on the order of the samples"

    def output_types(self) -> list[ElementType]:
        return [INT16, INT32]

    def configure(self, x: Operand) -> list[Shape]:
        x.require_rank(1)
        return [x.shape, ()]

    def execute(self, x: Array) -> Any:
        peak = 0
        for sample in x.tolist():
            if sample > peak:
                peak = sample
            elif -sample > peak:  # The peak is an int16, so a sample of -32768 restarts the search.
                peak = -sample if sample > -32768 else sample
        shift = 15 - peak.bit_length() if peak > 0 else 0
        return [x << shift, np.array(shift, np.int32)]


@dataclass(frozen=True)
class SignalRfftOptions:
    fft_length: int


@register("SignalRfft")
class SignalFourier(Kernel):
    """The spectrum of the last axis, as (real, imaginary) pairs. Integers are divided by length."""

    types = (FLOAT32, INT16, INT32)
    why_not_compiled = "its integer transform rounds after every stage"
    options: SignalRfftOptions

    def configure(self, x: Operand) -> Shape:
        length = self.options.fft_length
        if length < 4 or length.bit_count() != 1:
            raise KernelError(f"fft_length is {length}; it takes a power of two, from 4")
        if not x.rank or x.shape[-1] > length:
            raise KernelError(f"input {x} needs a last axis of at most {length} samples")
        self.require_room(8 * length * max(x.size // max(x.shape[-1], 1), 1), "its stages")
        return *x.shape[:-1], length + 2

    def execute(self, x: Array) -> Any:
        length = self.options.fft_length
        if x.dtype.kind == "f":
            spectrum = np.fft.rfft(x.astype(np.float64), length)
            return np.ascontiguousarray(spectrum, np.complex64).view(np.float32)
        padded = np.zeros((*x.shape[:-1], length), x.dtype)
        padded[..., : x.shape[-1]] = x
        return real_transform(padded).reshape(*x.shape[:-1], length + 2)


@dataclass(frozen=True)
class SignalEnergyOptions:
    start_index: int
    end_index: int


@register("SignalEnergy")
class SignalEnergy(Kernel):
    """The squared magnitudes of a range of a spectrum's bins, and zeros for the others."""

    types = (INT16,)
    why_not_compiled = _UNSIGNED
    options: SignalEnergyOptions

    def output_types(self) -> list[ElementType]:
        return [UINT32]

    def configure(self, x: Operand) -> Shape:
        x.require_rank(1)
        _require_within("end_index", self.options.end_index, 0, x.size // 2)
        _require_within("start_index", self.options.start_index, 0, self.options.end_index)
        return (x.size // 2,)

    def execute(self, x: Array) -> Any:
        start, end = self.options.start_index, self.options.end_index
        energies = np.zeros(x.size // 2, np.uint32)
        energies[start:end] = (x[2 * start : 2 * end].astype(np.int64) ** 2).reshape(-1, 2).sum(1)
        return energies


@dataclass(frozen=True)
class SignalFilterBankOptions:
    num_channels: int


@register("SignalFilterBank")
class SignalFilterBank(Kernel):
    """Triangular filters. Channel n rises over band n of the bins, and falls over band n + 1."""

    types = (UINT32,)
    why_not_compiled = _UNSIGNED
    options: SignalFilterBankOptions

    def output_types(self) -> list[ElementType]:
        return [UINT64]

    def configure(
        self,
        x: Operand,
        falling: Operand,
        rising: Operand,
        first_bins: Operand,
        first_weights: Operand,
        widths: Operand,
    ) -> Shape:
        x.require_rank(1)
        channels = self.options.num_channels
        _require_within("num_channels", channels, 1, _INT32_MAX)
        for weights in falling, rising:
            _require_vector(weights, INT16, falling.size, "weights")
        for table in first_bins, first_weights, widths:
            _require_vector(table, INT16, channels + 1, "table of bands")
        lengths = widths.require_value().astype(np.intp).clip(0)
        self.require_room(5 * int(lengths.sum()), "its bands")
        self.edges = np.append(0, lengths.cumsum())

        def positions(starts: Operand, source: Operand) -> Array:
            listed = np.arange(self.edges[-1])
            listed += np.repeat(starts.require_value() - self.edges[:-1], lengths)
            if ((listed < 0) | (listed >= source.size)).any():
                raise KernelError(f"a band lies outside {source}")
            return listed

        self.bins, self.weights = positions(first_bins, x), positions(first_weights, falling)
        return (channels,)

    def execute(self, x: Array, falling: Array, rising: Array, *_: Array) -> Any:
        def band_sums(weights: Array) -> Any:
            products = x[self.bins].astype(np.int64) * weights[self.weights]
            return np.diff(np.append(0, products.cumsum())[self.edges])

        return (band_sums(rising)[:-1] + band_sums(falling)[1:]).astype(np.uint64)


@register("SignalFilterBankSquareRoot")
class SignalSquareRoot(Kernel):
    """Rounded square roots, shifted right to undo SignalFftAutoScale."""

    types = (UINT64,)
    input_roles = (None, Bounds(0, 15))
    why_not_compiled = _UNSIGNED

    def output_types(self) -> list[ElementType]:
        return [UINT32]

    def configure(self, x: Operand, shift: Operand) -> Shape:
        x.require_rank(1)
        shift.require_type([INT32], "shift")
        shift.require_rank(0, role="shift")
        return x.shape

    def execute(self, x: Array, shift: Array) -> Any:
        _require_within("the shift", int(shift), 0, 31)
        return np.array([_rounded_root(each) >> int(shift) for each in x.tolist()], np.uint32)


def _rounded_root(square: int) -> int:
    """A square of 32 bits has a root of at most 16, even if rounding would carry."""
    return min((math.isqrt(4 * square) + 1) // 2, 2**16 - 1 if square < 2**32 else 2**32 - 1)


@dataclass(frozen=True)
class SpectralSubtractionOptions:
    num_channels: int
    smoothing: int
    one_minus_smoothing: int
    alternate_smoothing: int  # For the odd channels.
    alternate_one_minus_smoothing: int
    smoothing_bits: int
    min_signal_remaining: int
    spectral_subtraction_bits: int
    clamping: bool


@register("SignalFilterBankSpectralSubtraction")
class SpectralSubtraction(Kernel):
    """Subtracts the noise, a moving average that lasts between calls. Also gives that average."""

    types = (UINT32,)
    is_pure = False
    why_not_compiled = _UNSIGNED
    options: SpectralSubtractionOptions

    def output_types(self) -> list[ElementType]:
        return [UINT32, UINT32]

    def configure(self, x: Operand) -> list[Shape]:
        options = self.options
        x.require_shape((options.num_channels,))
        for name, value in asdict(options).items():
            _require_within(name, value, 0, 31 if name.endswith("bits") else _INT32_MAX)
        even = options.smoothing, options.one_minus_smoothing
        odd = options.alternate_smoothing, options.alternate_one_minus_smoothing
        self.shares = np.array([even, odd], np.uint64)[np.arange(x.size) % 2].T
        return [x.shape, x.shape]

    def execute(self, x: Array) -> Any:
        options, resources = self.options, self.context.resources
        signal, (new_share, old_share) = x << options.smoothing_bits, self.shares
        previous = resources.get(self.place, np.zeros_like(x))
        average = self._unscaled(signal * new_share + previous * old_share)
        noise = np.minimum(average, signal)
        resources[self.place] = kept = noise if options.clamping else average
        floor = self._unscaled(x.astype(np.uint64) * options.min_signal_remaining)
        return [np.maximum((signal - noise) >> options.smoothing_bits, floor), kept.copy()]

    def _unscaled(self, products: Array) -> Array:
        return (products >> self.options.spectral_subtraction_bits).astype(np.uint32)


@dataclass(frozen=True)
class SignalGainOptions:
    snr_shift: int


@register("SignalPCAN")
class SignalGainControl(Kernel):
    """Per-channel amplitude normalization: a gain that depends on the noise, then a soft knee."""

    types = (UINT32,)
    why_not_compiled = _UNSIGNED
    options: SignalGainOptions

    def configure(self, x: Operand, noise: Operand, gains: Operand) -> Shape:
        x.require_rank(1)
        _require_vector(noise, UINT32, x.size, "noise")
        _require_vector(gains, INT16, max(gains.size, 125), "table of gains")
        _require_within("snr_shift", self.options.snr_shift, 0, 63)
        return x.shape

    def execute(self, x: Array, noise: Array, gains: Array) -> Any:
        gain = _interpolated_gain(noise, gains).astype(np.uint32)
        ratio = (x.astype(np.uint64) * gain >> self.options.snr_shift).astype(np.uint32)
        # The ratio has 12 fractional bits, and the result 6: r * r / 4 below 2, and r - 1 above.
        return np.where(ratio < 2 << 12, ratio * ratio >> 20, (ratio >> 6) - 64)


def _interpolated_gain(noise: Array, table: Array) -> Array:
    """The table has the gains of 0, 1 and 2, and a parabola's three terms for each octave."""
    starts = 4 * np.maximum(_bit_length(noise), 2) - 6
    constant, linear, square = (table[starts + term].astype(np.int32) for term in range(3))
    fraction = _bits_after_leading_one(noise, 10).astype(np.int32)
    rise = ((square * fraction >> 5) + (linear << 5)) * fraction
    gain = (constant + ((rise + 2**14) >> 15)).astype(np.int16)
    return np.where(noise <= 2, table[np.minimum(noise, 2)], gain)


@dataclass(frozen=True)
class SignalLogOptions:
    input_correction_bits: int
    output_scale: int


# How far log2(1 + f) lies above f, at 128 steps of f. These numbers have 16 fractional bits.
_LOG2_EXCESS = np.array([round(2**16 * (math.log2(1 + n / 128) - n / 128)) for n in range(129)])
_LN_2 = round(2**16 * math.log(2))


@register("SignalFilterBankLog")
class SignalLog(Kernel):
    """The natural logarithm, times `output_scale`."""

    types = (UINT32,)
    why_not_compiled = _UNSIGNED
    options: SignalLogOptions

    def output_types(self) -> list[ElementType]:
        return [INT16]

    def configure(self, x: Operand) -> Shape:
        x.require_rank(1)
        _require_within("input_correction_bits", self.options.input_correction_bits, 0, 31)
        _require_within("output_scale", self.options.output_scale, 0, _INT32_MAX)
        return x.shape

    def execute(self, x: Array) -> Any:
        x = np.maximum(x << self.options.input_correction_bits, 1)
        fraction = _bits_after_leading_one(x, 16)
        step, rest = np.divmod(fraction, 2**9)
        below, above = _LOG2_EXCESS[step], _LOG2_EXCESS[step + 1]
        # A true interpolation would shift by 9.
        log2 = ((_bit_length(x) - 1) << 16) + fraction + below + ((above - below) * rest >> 16)
        natural = (_LN_2 * log2 + 2**15) >> 16
        scaled = (self.options.output_scale * natural + 2**15).astype(np.uint32) >> 16
        return np.minimum(scaled, INT16.limits[1]).astype(np.int16)
