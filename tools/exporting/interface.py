"""What the header, the JavaScript module and the Python loader say about an exported model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from string import Template
from typing import Any, Self

import numpy as np

from lucilite import __version__
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.kernels.operand import Operand
from lucilite.models.element_type import ElementType
from lucilite.models.graph import Quantization, Shape
from lucilite.tools.ports import EntryPoint, Port


def numpy_dtype(element_type: ElementType) -> np.dtype[Any]:
    """A type that NumPy has without ml_dtypes. bfloat16 and float8 become their bits."""
    dtype = element_type.dtype
    return dtype if dtype.type.__module__ == "numpy" else np.dtype(f"u{dtype.itemsize}")


@dataclass(frozen=True)
class ExportedTensor:
    name: str
    type: ElementType
    shape: Shape
    nbytes: int
    quantization: Quantization | None

    @classmethod
    def of(cls, port: Port, operand: Operand) -> Self:
        quantization = port.tensor.quantization if port.is_quantized else None
        return cls(port.name, operand.type, operand.shape, operand.nbytes, quantization)

    @property
    def storage(self) -> str:
        """A type that C and JavaScript have too: a complex number's part, or a float16's bits."""
        name = np.zeros(0, numpy_dtype(self.type)).real.dtype.name
        return {"bool": "uint8", "float16": "uint16"}.get(name, name)

    def scaling(self) -> dict[str, Any]:
        """A scale of 1 and a zero point of 0 stand for a tensor that is not quantized."""
        if (quantization := self.quantization) is None:
            return {"scale": 1.0, "zero_point": 0}
        scales, zero_points = quantization.scales.tolist(), quantization.zero_points.tolist()
        if quantization.is_per_channel:
            return {"scales": scales, "zero_points": zero_points, "axis": quantization.axis}
        return {"scale": scales[0], "zero_point": zero_points[0]}

    def as_dict(self) -> dict[str, Any]:
        return {"name": self.name, "type": str(self.type), "shape": [*self.shape], **self.scaling()}


@dataclass(frozen=True)
class ModelInterface:
    name: str
    target: str
    cpu: str
    arena_bytes: int
    inputs: Sequence[ExportedTensor]
    outputs: Sequence[ExportedTensor]
    guards: Sequence[str]  # The operator that each belongs to. `run` numbers them from 1.
    has_self_test: bool

    @classmethod
    def of(
        cls, entry: EntryPoint, program: StandaloneProgram, name: str, target: str, self_test: bool
    ) -> Self:
        inputs = list(map(ExportedTensor.of, entry.inputs, program.inputs))
        outputs = list(map(ExportedTensor.of, entry.outputs, program.outputs))
        # A user's kernel can have any name, and these go into comments.
        guards = [re.sub(r"[^A-Za-z0-9_ ,.]", "_", x.operator) for x in program.assembly.guards]
        cpu, size = program.target.name, program.arena_bytes
        return cls(name, target, cpu, size, inputs, outputs, guards, self_test)

    def for_self_test(self, text: str) -> str:
        """A part of a file that only an export with a self-test has."""
        return text.format(name=self.name) if self.has_self_test else ""

    def filled(self, template: str, **fields: object) -> bytes:
        """One of the files in `templates/`, with these fields and those that all of them have."""
        text = resources.files(__package__).joinpath("templates", template).read_text()
        origin = f"{self.name}, exported by lucilite {__version__} for {self.target} ({self.cpu})"
        common = {"name": self.name, "origin": origin, "arena_size": self.arena_bytes}
        return _FileTemplate(text).substitute(common | fields).encode()


class _FileTemplate(Template):
    delimiter = "@@"  # JavaScript needs the dollar sign for itself.
