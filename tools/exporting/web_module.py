"""Write a WebAssembly module with its constants, the JavaScript that loads it, and its types."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from lucilite.compiler.cpu.standalone.constant_block import ConstantBlock
from lucilite.tools.exporting.interface import ExportedTensor, ModelInterface
from lucilite.tools.exporting.packed_constants import constants_section, smooth_tables

_JAVASCRIPT_KEYS = {"zero_point": "zeroPoint", "zero_points": "zeroPoints"}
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
    tables = smooth_tables(constants)
    # The section's name hashes what the .mjs assumes, so a cached .wasm that differs is refused.
    assumed = repr((interface, constants.products, tables)).encode()
    section = f"constants {hashlib.sha256(assumed).hexdigest()[:16]}"
    per_channel = any("axis" in each.scaling() for each in (*inputs, *outputs))
    return {
        f"{name}.wasm": module + constants_section(section, constants, tables),
        f"{name}.d.mts": interface.filled(
            "module.d.mts.in",
            quantization=_PER_CHANNEL if per_channel else _PER_TENSOR,
            parameters=", ".join(f"input{i}: {_accepted(x)}" for i, x in enumerate(inputs)),
            results=_listed("Owned", outputs),
            inputs=_listed("Tensor", inputs),
            outputs=_listed("Tensor", outputs),
            self_test=interface.for_self_test(_SELF_TEST_TYPE),
        ),
        f"{name}.mjs": interface.filled(
            "module.mjs.in",
            inputs=_described(inputs),
            outputs=_described(outputs),
            checks=json.dumps(interface.guards),
            products=json.dumps(constants.products),
            tables=json.dumps(tables),
            section=section,
            self_test=interface.for_self_test(_SELF_TEST),
        ),
    }


def _array_class(tensor: ExportedTensor) -> str:
    name = f"{tensor.storage.capitalize()}Array"
    return f"Big{name}" if tensor.storage.endswith("int64") else name


def _listed(generic: str, tensors: Sequence[ExportedTensor]) -> str:
    return ", ".join(f"{generic}<{_array_class(each)}>" for each in tensors)


def _accepted(tensor: ExportedTensor) -> str:
    return "Uint8Array | Uint8ClampedArray" if tensor.storage == "uint8" else _array_class(tensor)


def _described(tensors: Sequence[ExportedTensor]) -> str:
    def described(tensor: ExportedTensor) -> str:
        fields = {_JAVASCRIPT_KEYS.get(x, x): json.dumps(y) for x, y in tensor.as_dict().items()}
        length = tensor.nbytes // np.dtype(tensor.storage).itemsize
        fields |= {"array": _array_class(tensor), "length": str(length)}
        return "  { " + ", ".join(f"{key}: {value}" for key, value in fields.items()) + " },\n"

    return f"[\n{''.join(map(described, tensors))}]"
