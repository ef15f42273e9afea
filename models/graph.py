"""A model as plain, immutable data, mirroring the .tflite schema.

A `Model` has subgraphs, and a `Subgraph` has tensors and operators. An `Operator` refers to its
inputs and outputs by their index among the subgraph's tensors. Nothing here knows about flatbuffers
(see `loader.py`) or about what an operator computes (see `kernels/`).
"""

import os
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import ModelError

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Quantization:
    """Affine quantization: real = scale * (stored - zero point).

    There is one scale and zero point for the whole tensor, or one for each index along `axis`.
    """

    scales: Array
    zero_points: Array
    axis: int = 0

    @classmethod
    def of(cls, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0) -> Self:
        """Build from numbers or lists. A single zero point is repeated for every scale."""
        scales = np.array(scale, np.float32).reshape(-1)
        zero_points = np.array(zero_point, np.int64).reshape(-1)
        if scales.size == 0 or zero_points.size not in (1, scales.size):
            raise ModelError(f"{scales.size} scales do not go with {zero_points.size} zero points")
        return cls(scales, zero_points.repeat(scales.size // zero_points.size), axis)

    @property
    def is_per_channel(self) -> bool:
        return self.scales.size > 1

    def require_fit(self, shape: Shape) -> None:
        """Raise unless a tensor of this shape has one channel for each per-channel scale."""
        count, axis = self.scales.size, self.axis
        if self.is_per_channel and not (0 <= axis < len(shape) and shape[axis] == count):
            raise ModelError(f"it has {count} scales for axis {axis} of {list(shape)}")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Quantization)
            and np.array_equal(self.scales, other.scales)
            and np.array_equal(self.zero_points, other.zero_points)
            and (self.axis == other.axis or not self.is_per_channel)
        )

    def __str__(self) -> str:
        if self.is_per_channel:
            return f"{self.scales.size} scales along axis {self.axis}"
        return f"scale {self.scales[0]:.9g}, zero point {self.zero_points[0]}"


@dataclass(frozen=True)
class BlockQuantization:
    """Quantization with a scale and a zero point for each block of a tensor."""

    scales: int  # The index of the tensor that holds the scales.
    zero_points: int | None  # Likewise, or None if all the zero points are 0.
    block_size: int  # The length of a block along the last axis, if there is no `block_shape`.
    block_shape: Shape = ()
    axes: tuple[int, ...] | None = None  # Set only for the schema's MultiAxisQuantization.


@dataclass(frozen=True, eq=False)
class SparseLevel:
    """How one axis of a sparse tensor is stored: dense, or as CSR segments and indices."""

    dense_size: int = 0
    segments: Array | None = None
    indices: Array | None = None


@dataclass(frozen=True, eq=False)
class Sparsity:
    """The layout of a sparse constant, as in the schema's SparsityParameters."""

    traversal_order: tuple[int, ...]
    block_map: tuple[int, ...]
    levels: tuple[SparseLevel, ...]


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor as the file declares it. Kernels recompute the shapes of their outputs."""

    name: str
    type: ElementType
    shape: Shape = ()
    data: Array | None = None  # Set for a constant. A sparse one has only its stored values, flat.
    quantization: Quantization | None = None
    shape_signature: Shape | None = None  # The shape, with -1 for each dynamic dimension.
    is_variable: bool = False  # State that keeps its value between calls, as in an LSTM.
    has_rank: bool = True  # If False, an empty shape may mean an unknown rank and not a scalar.
    sparsity: Sparsity | None = None
    block_quantization: BlockQuantization | None = None
    # The value range that the converter recorded. It is kept for writing, and affects no result.
    minimum: Array | None = None
    maximum: Array | None = None

    @property
    def needs_writer(self) -> bool:
        """Whether it must be a subgraph's input or an operator's output to have a value."""
        return self.data is None and not self.is_variable and 0 not in self.shape

    def check_data(self) -> None:
        """Raise unless `data` has the declared type and shape. Loaded tensors always do."""
        if self.data is None:
            return
        if self.data.dtype != self.type.dtype or not (
            self.sparsity or self.data.shape == self.shape
        ):
            raise ModelError(
                f"{self.name!r} is {self.type}{list(self.shape)}, but its data is "
                f"{self.data.dtype}{list(self.data.shape)}"
            )


@dataclass(frozen=True)
class Operator:
    """One node of a subgraph. The registry finds its kernel by `name`."""

    name: str  # A builtin's name, such as "PAD", or a custom operator's code.
    inputs: tuple[int | None, ...]  # Tensor indices; None marks an omitted optional input.
    outputs: tuple[int, ...]
    options_table: str | None = None  # The schema's name for its options, such as "PadOptions".
    options: dict[str, Any] = field(default_factory=dict)  # An enum's value is its name: "SAME".
    is_custom: bool = False
    custom_options: bytes = b""  # A custom operator's options, usually a FlexBuffer map.
    intermediates: tuple[int, ...] = ()  # Tensors that only carry an integer LSTM's inner scales.
    version: int = 1
    debug_metadata_index: int = -1  # Its entry in the model's debug metadata, if it has one.
    unknown_field: str = ""  # Describes an option that is newer than our schema, if there is one.

    @property
    def is_composite(self) -> bool:
        """Whether it is a named operation, which always runs the subgraph that defines it."""
        return "decomposition_subgraph_index" in self.options


@dataclass(frozen=True, eq=False)
class Subgraph:
    """A graph of operators. `inputs` and `outputs` are indices into `tensors`."""

    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""
    debug_metadata_index: int = -1


@dataclass(frozen=True)
class Signature:
    """A named entry point: a subgraph, and maps from names to its input and output tensors."""

    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True, eq=False)
class Model:
    """A whole file. Subgraph 0 is the main one; signatures and control flow refer to the others."""

    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: dict[str, bytes] = field(default_factory=dict)
    # Labels, a tokenizer and the like, from an appended zip or from the model's bundle.
    files: dict[str, bytes] = field(default_factory=dict)
    description: str = ""
    # The path that it was loaded from, followed by the paths of any external weights.
    source_files: tuple[str, ...] = field(default=(), compare=False)
    member: str = field(default="", compare=False)  # Its name in the bundle that it came from.

    def __repr__(self) -> str:
        return f"<Model {self.summary()}>"

    def summary(self) -> str:
        """One line: the file's name, the main inputs and outputs, and the number of operators."""
        count = sum(len(graph.operators) for graph in self.subgraphs)
        text = f"{count} operator{'s' * (count != 1)}"
        for main in self.subgraphs[:1]:
            text = f"{_types(main, main.inputs)} -> {_types(main, main.outputs)}, {text}"
        name = ":".join(filter(None, [*map(os.path.basename, self.source_files[:1]), self.member]))
        return f"{name!r}: {text}" if name else text


def is_subgraph_option(name: str) -> bool:
    return "subgraph_ind" in name or name in ("subgraph", "called_computations")


def called_subgraphs(operator: Operator) -> list[int]:
    indices: list[int] = []
    for name, value in operator.options.items():
        if is_subgraph_option(name):
            indices += [value] if isinstance(value, int) else value
    return indices


def _types(graph: Subgraph, indices: tuple[int, ...]) -> str:
    shown = [graph.tensors[index] for index in indices[:2]]
    types = ", ".join(f"{x.type}{list(x.shape_signature or x.shape)}" for x in shown)
    return f"{types} and {len(indices) - 2} more" if len(indices) > 2 else types or "nothing"
