"""Write a WebAssembly module with its constants, the JavaScript that loads it, and its types."""

import hashlib
import json
import zlib
from collections.abc import Sequence

import numpy as np

from lucilite.compiler.cpu.standalone.constant_block import ConstantBlock
from lucilite.models.element_type import Array
from lucilite.tools.exporting.interface import ExportedTensor, ModelInterface

_CUSTOM_SECTION = 0
_TABLE_BYTES = 2 * 2**16  # An int16 for each int16.
_SELF_TEST = "\n    selfTest: () => wasm.{name}_self_test(arena) === 0,"
_SELF_TEST_TYPE = """
  /** Whether a stored input gives the right outputs. It resets the state. */
  selfTest(): boolean;"""
_PER_TENSOR = "  readonly scale: number;\n  readonly zeroPoint: number;"
_PER_CHANNEL = """\
  readonly scale?: number;
  readonly zeroPoint?: number;
  /** In place of those two, if they differ along an axis. */
  readonly scales?: readonly number[];
  readonly zeroPoints?: readonly number[];
  readonly axis?: number;"""


def web_files(
    interface: ModelInterface, module: bytes, constants: ConstantBlock
) -> dict[str, bytes]:
    name, inputs, outputs = interface.name, interface.inputs, interface.outputs
    tables = _smooth_tables(constants)
    # A browser may have cached one file of an earlier export. Its name for the section differs.
    assumed = repr((interface, constants.products, tables)).encode()
    section = f"constants {hashlib.sha256(assumed).hexdigest()[:16]}"
    per_channel = any("axis" in each.as_dict() for each in (*inputs, *outputs))
    return {
        f"{name}.wasm": module + _custom_section(section, _compressed(constants.content(), tables)),
        f"{name}.d.mts": interface.filled(
            "module.d.mts.in",
            quantization=_PER_CHANNEL if per_channel else _PER_TENSOR,
            parameters=", ".join(f"input{i}: {_accepted(x)}" for i, x in enumerate(inputs)),
            results=", ".join(map(_array_class, outputs)),
            self_test=_SELF_TEST_TYPE * interface.has_self_test,
        ),
        f"{name}.mjs": interface.filled(
            "module.mjs.in",
            inputs=_described(inputs),
            outputs=_described(outputs),
            checks=json.dumps(interface.checks),
            products=json.dumps(constants.products),
            tables=json.dumps(tables),
            section=section,
            self_test=_SELF_TEST.format(name=name) * interface.has_self_test,
        ),
    }


def _smooth_tables(constants: ConstantBlock) -> list[tuple[int, int]]:
    """Ranges of half words that change slowly, as the table of a 16-bit function does."""
    return [
        (offset // 2, (offset + part.size) // 2)
        for offset, part in constants.parts.items()
        if part.size == _TABLE_BYTES and _is_smooth(part.view("<i2"))
    ]


def _is_smooth(halves: Array) -> bool:
    """Widened int8 weights have small steps too, but those are no smaller than the values."""
    steps, sizes = (np.abs(x.astype(np.int32)).mean() for x in (np.diff(halves), halves))
    return bool(steps < sizes / 100)


def _compressed(constants: bytearray, tables: Sequence[tuple[int, int]]) -> bytes:
    """Weights are often wider here than in the model, so that they multiply faster.

    Sorting the bytes by their place in a word puts the added ones together, where they compress to
    nearly nothing. Adding 128 first makes the high byte of a widened int8 zero. Smooth tables are
    stored as their differences.
    """
    halves = np.frombuffer(constants, "<u2")
    for start, stop in tables:
        halves[start + 1 : stop] = np.diff(halves[start:stop])
    halves += 128
    planes = halves.view(np.uint8).reshape(-1, 4).T.tobytes()
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return compressor.compress(planes) + compressor.flush()


def _custom_section(name: str, content: bytes) -> bytes:
    payload = _leb128(len(name)) + name.encode() + content
    return bytes([_CUSTOM_SECTION]) + _leb128(len(payload)) + payload


def _leb128(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _leb128(number >> 7)


def _array_class(tensor: ExportedTensor) -> str:
    return "Big" * tensor.storage.endswith("int64") + f"{tensor.storage.capitalize()}Array"


def _accepted(tensor: ExportedTensor) -> str:
    return _array_class(tensor) + " | Uint8ClampedArray" * (tensor.storage == "uint8")


def _described(tensors: Sequence[ExportedTensor]) -> str:
    def described(tensor: ExportedTensor) -> str:
        fields = {x.replace("_p", "P"): json.dumps(y) for x, y in tensor.as_dict().items()}
        length = tensor.nbytes // np.dtype(tensor.storage).itemsize
        fields |= {"array": _array_class(tensor), "length": str(length)}
        return "  { " + ", ".join(f"{key}: {value}" for key, value in fields.items()) + " },\n"

    return f"[\n{''.join(map(described, tensors))}]"
