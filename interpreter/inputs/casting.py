"""Bring values to an input's element type, and refuse where that would change what they mean."""

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import InputOptions, Report
from lucilite.interpreter.inputs.numerals import parse_numbers
from lucilite.interpreter.ports import Port
from lucilite.models.element_type import Array, ElementType
from lucilite.models.encoding import as_strings


def fit_type(array: Array, port: Port, options: InputOptions, report: Report) -> Array:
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
        report(f"took its whole numbers for stored {target} values")
    elif array.dtype.kind in "fc" and array.itemsize > converted.itemsize and _is_float(port):
        report(f"narrowed {array.dtype} to {target}")
    else:
        report(f"converted {array.dtype} to {target}")
    return converted


def from_real(real: Array, port: Port, report: Report) -> Array:
    """Measurements, such as pixels or sound, to the nearest value that the input can hold."""
    target = port.tensor.type
    if port.is_quantized:
        return quantize(real, port, report)
    if _is_float(port):
        return _convert(real, port)
    if target.dtype.kind not in "iu":
        raise UsageError(f"input {port} does not take pictures or sound")
    return _convert(np.round(real), port)


def quantize(real: Array, port: Port, report: Report) -> Array:
    """A few values may clamp, as they would inside a model. If most do, the scale is wrong."""
    if np.isnan(real).any():
        raise UsageError(f"it has a NaN, which quantized input {port} cannot hold")
    limits = port.tensor.type.limits
    if clamped := _count_clamped(real, port):
        span = f"beyond what input {port} holds{_real_span(port)}"
        if 2 * clamped > real.size:
            raise UsageError(f"most of its values ({real.min():g} to {real.max():g}) are {span}")
        report(f"clamped {clamped} of its {real.size} values, which are {span}")
    return np.asarray(port.steps(real).clip(*limits), port.tensor.type.dtype)


def _count_clamped(real: Array, port: Port) -> int:
    """One step too far is only rounding: 1.0 is that for many inputs of -1 to 1."""
    steps, (low, high) = port.steps(real), port.tensor.type.limits
    return int(np.count_nonzero((steps < low - 1) | (steps > high + 1)))


def _real_span(port: Port) -> str:
    if port.tensor.quantization and port.tensor.quantization.is_per_channel:
        return ""
    low, high = port.real(np.array(port.tensor.type.limits))
    return f", {low:g} to {high:g}"


def _are_stored(array: Array, port: Port, options: InputOptions) -> bool:
    """Whether numbers for a quantized input are its integers, and not what those stand for."""
    if array.dtype.kind == "f" or options.integers:
        return options.integers == "stored"
    low, high = port.tensor.type.limits
    if ((array < low) | (array > high)).any():
        return False
    if _count_clamped(array, port) or np.array_equal(port.steps(array), array):
        return True
    raise UsageError(
        f"its whole numbers could be the stored values of input {port}, or real values to "
        "quantize; say which with --integers stored or --integers real"
    )


def _is_float(port: Port) -> bool:
    return "FLOAT" in port.tensor.type.name or port.tensor.type.dtype.kind == "c"


def _convert(array: Array, port: Port) -> Array:
    """Floats may round to narrower floats. Nothing else may change."""
    target = port.tensor.type
    if _is_float(port) and target.dtype.kind == "u":
        raise UsageError(f"input {port} needs the ml_dtypes package: pip install ml_dtypes")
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
