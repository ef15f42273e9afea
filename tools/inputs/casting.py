"""Convert values to an input's element type, and refuse a conversion that would change them."""

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import install_command
from lucilite.models.format.encoding import as_strings
from lucilite.tools.errors import OptionNeededError
from lucilite.tools.inputs.base import InputOptions, StepLogger
from lucilite.tools.inputs.text.numerals import parse_numbers
from lucilite.tools.ports import Port, representable_range

_LARGEST_EXCESS = 1 / 4  # Values may exceed a quantized range by this fraction of it, and clamp.


def fit_type(array: Array, port: Port, options: InputOptions, report: StepLogger) -> Array:
    target = port.tensor.type
    if target is ElementType.STRING and array.dtype.kind != "V":
        return as_strings(array if array.dtype.kind in "OSU" else array.astype(str))
    if not target.is_fixed_width:
        raise UsageError(f"it holds {array.dtype} values, which input {port} cannot take")
    if array.dtype.kind == "U":
        array = parse_numbers(array.ravel().tolist(), options.decimal_mark).reshape(array.shape)
    is_native = array.dtype.newbyteorder("=") == target.dtype and not target.packed_bits
    if is_native and not (port.is_quantized and options.integers == "real"):
        return array.astype(target.dtype, copy=False)
    if array.dtype.kind not in ("biufc" if target.dtype.kind == "c" else "biuf"):
        raise UsageError(f"it holds {array.dtype} values, which input {port} cannot take")
    if port.is_quantized and not _are_stored(array, port, options):
        report(f"quantized its real values with {port.tensor.quantization}")
        return quantize(array, port, report)
    converted = _convert(array, port)
    if port.is_quantized:
        report(f"took its integers as already quantized {target} values")
    elif array.dtype.kind in "fc" and array.itemsize > converted.itemsize and _is_float(port):
        report(f"narrowed {array.dtype} to {target}")
    else:
        report(f"converted {array.dtype} to {target}")
    return converted


def from_real(real: Array, port: Port, report: StepLogger, may_clamp: bool = False) -> Array:
    """Round measurements, such as pixels or audio, to the nearest value that the input can hold."""
    target = port.tensor.type
    if port.is_quantized:
        return quantize(real, port, report, may_clamp)
    if _is_float(port):
        return _convert(real, port)
    if target.dtype.kind not in "iu":
        raise UsageError(f"input {port} does not take images or audio")
    rounded = np.round(real)
    return _convert(rounded.clip(*target.limits) if may_clamp else rounded, port)


def zeros_for(port: Port) -> Array:
    shape, dtype = port.shape_without_data, port.tensor.type.dtype
    if port.is_quantized:
        return quantize(np.zeros(shape, np.float32), port, lambda _: None, may_clamp=True)
    return np.full(shape, b"" if dtype.hasobject else 0, dtype)


def quantize(real: Array, port: Port, report: StepLogger, may_clamp: bool = False) -> Array:
    """Clamp values just outside the range, as a model would. Larger ones suggest a wrong scale."""
    if np.isnan(real).any():
        raise UsageError(f"it has a NaN, which quantized input {port} cannot hold")
    steps, (low, high) = port.steps(real), port.tensor.type.limits
    if clamped := np.count_nonzero(_are_beyond(steps, port)):
        span = f"beyond what input {port} holds"
        span += ", {:g} to {:g}".format(*ends) if (ends := representable_range(port.tensor)) else ""
        are_far = _are_beyond(steps, port, _LARGEST_EXCESS * (high - low))
        if are_far.any() and not may_clamp:
            raise UsageError(f"its value {real[are_far][0]:g} is far {span}")
        if 2 * clamped > real.size and not may_clamp:
            raise UsageError(f"most of its values ({real.min():g} to {real.max():g}) are {span}")
        report(f"clamped {clamped} of its {real.size} values, which are {span}")
    return np.asarray(steps.clip(low, high), port.tensor.type.dtype)


def _are_beyond(steps: Array, port: Port, margin: float = 1) -> Array:
    """By default one step outside is allowed: many inputs for -1..1 end one step short of 1.0."""
    low, high = port.tensor.type.limits
    return (steps < low - margin) | (steps > high + margin)


def _are_stored(array: Array, port: Port, options: InputOptions) -> bool:
    """Whether the numbers are already quantized, as opposed to real values to quantize."""
    if array.dtype.kind == "f" or options.integers:
        return options.integers == "stored"
    low, high = port.tensor.type.limits
    if ((array < low) | (array > high)).any():
        return False
    steps = port.steps(array)
    if _are_beyond(steps, port).any() or np.array_equal(steps, array):
        return True
    raise OptionNeededError.of(
        f"its integers could be the stored values of input {port}, or real values to quantize",
        "--integers stored",
        "or --integers real",
    )


def _is_float(port: Port) -> bool:
    return "FLOAT" in port.tensor.type.name or port.tensor.type.dtype.kind == "c"


def _convert(array: Array, port: Port) -> Array:
    """Floats may round to narrower floats. Nothing else may change."""
    target = port.tensor.type
    if _is_float(port) and target.dtype.kind == "u":
        raise UsageError(
            f"input {port} needs the ml_dtypes package: {install_command('ml_dtypes')}"
        )
    with np.errstate(all="ignore"):
        converted = array.astype(target.dtype)
        if not _is_float(port):
            low, high = (0, 1) if target is ElementType.BOOL else target.limits
            changed = (converted != array) | (array < low) | (array > high)
        elif array.dtype.kind in "fc":
            changed = np.isfinite(array) & ~np.isfinite(converted)
        else:
            changed = converted.real.astype(array.dtype) != array
    if changed.any():
        raise UsageError(f"it has the value {array[changed][0]}, which input {port} cannot hold")
    return converted
