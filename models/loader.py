"""Read a .tflite file into graph data. The flatbuffer stops here."""

import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np

from lucilite.models import schema
from lucilite.models.element_type import Array, ElementType
from lucilite.models.encoding import decode_values
from lucilite.models.errors import ModelError, ModelWarning
from lucilite.models.flatbuffer import Table
from lucilite.models.graph import (
    BlockQuantization,
    Model,
    Operator,
    Quantization,
    Shape,
    Signature,
    SparseLevel,
    Sparsity,
    Subgraph,
    Tensor,
)
from lucilite.models.options import read_options
from lucilite.models.sparsity import stored_count

Item = TypeVar("Item")

MAX_RANK = 32
_MAX_ELEMENTS = 2**48
_MAX_APPENDED_BYTES = 2**28


def load_model(source: str | os.PathLike[str] | bytes) -> Model:
    """Read a model from a path or from bytes. Constants are views of those bytes."""
    if isinstance(source, bytes | bytearray | memoryview):
        return _Loader(bytes(source)).model()
    try:
        content = Path(source).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot open {os.fspath(source)}: {error.strerror}") from None
    with _within(os.fspath(source)):
        return _Loader(content).model()


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{place}: {error}") from None


def _pick(items: Sequence[Item], index: int, what: str) -> Item:
    if not 0 <= index < len(items):
        raise ModelError(f"it refers to {what} {index}, but there are {len(items)}")
    return items[index]


class _Loader:
    def __init__(self, content: bytes) -> None:
        if content[4:8] != schema.IDENTIFIER:
            reason = "bytes 4 to 7 are not 'TFL3'" if content else "it is empty"
            raise ModelError(f"not a .tflite model: {reason}")
        self._content = content
        self._root = Table.root(content, "Model")
        if (version := self._root.scalar("version")) != schema.VERSION:
            raise ModelError(f"the format's version is {version}; lucilite reads {schema.VERSION}")
        self._codes = self._root.tables("operator_codes", "OperatorCode")
        self._buffers = [
            self._payload(table, "data", "offset", "size")
            for table in self._root.tables("buffers", "Buffer")
        ]
        self._repaired_axes = 0

    def model(self) -> Model:
        subgraphs = []
        for index, table in enumerate(self._root.tables("subgraphs", "SubGraph")):
            with _within(f"subgraph {index}"):
                subgraphs.append(self._subgraph(table))
        if not subgraphs:
            raise ModelError("the model has no subgraph")
        if self._repaired_axes:
            message = (
                f"{self._repaired_axes} tensors of rank 1 are quantized along an axis that they "
                "do not have; reading it as axis 0"
            )
            warnings.warn(message, ModelWarning, stacklevel=3)
        signatures = self._root.tables("signature_defs", "SignatureDef")
        return Model(
            subgraphs=tuple(subgraphs),
            signatures=tuple(_signature(table, subgraphs) for table in signatures),
            metadata=self._metadata(),
            files=_appended_files(self._content),
            description=self._root.text("description"),
        )

    def _payload(self, table: Table, inline: str, offset: str, size: str) -> Array | None:
        """Bytes that are kept in the table itself or, in very large files, past the flatbuffer."""
        data, start, length = table.vector(inline), table.scalar(offset), table.scalar(size)
        if data is not None or start <= 1:
            return data
        if start + length > len(self._content):
            raise ModelError(
                f"the model is cut off or damaged: it has data at bytes {start} to "
                f"{start + length}, in a file of {len(self._content)}"
            )
        return np.frombuffer(self._content, np.uint8, length, start)

    def _metadata(self) -> dict[str, bytes]:
        entries = {}
        for table in self._root.tables("metadata", "Metadata"):
            with _within(f"metadata {table.text('name')!r}"):
                data = _pick(self._buffers, table.scalar("buffer"), "buffer")
            entries[table.text("name")] = b"" if data is None else data.tobytes()
        return entries

    def _subgraph(self, table: Table) -> Subgraph:
        tensor_tables = table.tables("tensors", "Tensor")
        indices = range(len(tensor_tables))
        tensors, operators = [], []
        for index, tensor in enumerate(tensor_tables):
            with _within(f"tensor {index} {tensor.text('name')!r}"):
                tensors.append(self._tensor(tensor, indices))
        for index, operator in enumerate(table.tables("operators", "Operator")):
            with _within(f"operator {index}"):
                operators.append(self._operator(operator, indices))
        return Subgraph(
            tensors=tuple(tensors),
            operators=tuple(operators),
            inputs=_tensor_indices(table, "inputs", indices),
            outputs=_tensor_indices(table, "outputs", indices),
            name=table.text("name"),
        )

    def _tensor(self, table: Table, indices: range) -> Tensor:
        if table.scalar("type") not in schema.enum_names("TensorType"):
            raise ModelError(f"its element type, {table.scalar('type')}, is unknown")
        if table.scalar("external_buffer"):
            raise ModelError("its data is in another file, which lucilite does not read")
        element_type, shape = ElementType(table.scalar("type")), _shape(table)
        parameters = table.table("quantization", "QuantizationParameters")
        sparsity = _sparsity(table.table("sparsity", "SparsityParameters"))
        data = self._constant(table.scalar("buffer"), element_type, shape, sparsity)
        if data is not None and table.scalar("is_variable"):
            raise ModelError("it is a variable, yet it has constant data")
        return Tensor(
            name=table.text("name"),
            type=element_type,
            shape=shape,
            data=data,
            quantization=self._quantization(parameters, shape) if parameters else None,
            shape_signature=table.numbers("shape_signature") or None,
            is_variable=table.scalar("is_variable"),
            has_rank=table.scalar("has_rank"),
            sparsity=sparsity,
            block_quantization=_block_quantization(parameters, indices) if parameters else None,
        )

    def _constant(
        self, buffer: int, element_type: ElementType, shape: Shape, sparsity: Sparsity | None
    ) -> Array | None:
        raw = _pick(self._buffers, buffer, "buffer") if buffer else None
        if sparsity is not None:
            stored = np.empty(0, np.uint8) if raw is None else raw
            return decode_values(stored, element_type, stored_count(sparsity, shape))
        if raw is None or raw.size == 0:
            return None
        return decode_values(raw, element_type, math.prod(shape)).reshape(shape)

    def _quantization(self, table: Table, shape: Shape) -> Quantization | None:
        scales, zero_points = table.vector("scale"), table.vector("zero_point")
        if scales is None or scales.size == 0:
            return None
        if zero_points is None or zero_points.size not in (1, scales.size):
            count = 0 if zero_points is None else zero_points.size
            raise ModelError(f"it has {scales.size} scales and {count} zero points")
        axis = table.scalar("quantized_dimension")
        if len(shape) == 1 and axis > 0:
            self._repaired_axes += 1
            axis = 0
        if scales.size > 1 and not (0 <= axis < len(shape) and shape[axis] == scales.size):
            raise ModelError(f"it has {scales.size} scales for axis {axis} of {list(shape)}")
        return Quantization.of(scales, zero_points, axis)

    def _operator(self, table: Table, indices: range) -> Operator:
        code = _pick(self._codes, table.scalar("opcode_index"), "operator code")
        number = max(code.scalar("builtin_code"), code.scalar("deprecated_builtin_code"))
        name = schema.enum_names("BuiltinOperator").get(number, f"BUILTIN_{number}")
        unions = (table.union(field, union) for union, field in schema.OPTIONS_UNIONS)
        options = next(filter(None, unions), None)
        custom = self._payload(
            table, "custom_options", "large_custom_options_offset", "large_custom_options_size"
        )
        inputs = table.numbers("inputs")
        return Operator(
            name=code.text("custom_code") if name == "CUSTOM" else name,
            inputs=tuple(None if i == -1 else _pick(indices, i, "tensor") for i in inputs),
            outputs=_tensor_indices(table, "outputs", indices),
            options_table=options.kind if options else None,
            options=read_options(options) if options else {},
            is_custom=name == "CUSTOM",
            custom_options=b"" if custom is None else custom.tobytes(),
            intermediates=_tensor_indices(table, "intermediates", indices),
            version=code.scalar("version"),
        )


def _tensor_indices(table: Table, field: str, indices: range) -> tuple[int, ...]:
    return tuple(_pick(indices, index, "tensor") for index in table.numbers(field))


def _shape(table: Table) -> Shape:
    shape = table.numbers("shape")
    if len(shape) > MAX_RANK:
        raise ModelError(f"its rank is {len(shape)}; the most is {MAX_RANK}")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise ModelError(f"its shape, {list(shape)}, is impossible")
    return shape


def _block_quantization(parameters: Table, indices: range) -> BlockQuantization | None:
    details = parameters.union("details", "QuantizationDetails")
    if details is None or details.kind == "CustomQuantization":
        return None
    is_blockwise = details.kind == "BlockwiseQuantization"
    zero_points = details.scalar("zero_points")
    return BlockQuantization(
        scales=_pick(indices, details.scalar("scales"), "tensor"),
        zero_points=None if zero_points == -1 else _pick(indices, zero_points, "tensor"),
        block_size=details.scalar("block_size"),
        block_shape=details.numbers("block_shape") if is_blockwise else (),
        axes=None if is_blockwise else details.numbers("quantized_dimensions"),
    )


def _sparsity(table: Table | None) -> Sparsity | None:
    if table is None:
        return None
    levels = []
    for level in table.tables("dim_metadata", "DimensionMetadata"):
        if schema.enum_names("DimensionType").get(level.scalar("format")) == "DENSE":
            levels.append(SparseLevel(level.scalar("dense_size")))
        else:
            segments, indices = (_sparse_vector(level, part) for part in ("segments", "indices"))
            levels.append(SparseLevel(level.scalar("dense_size"), segments, indices))
    return Sparsity(table.numbers("traversal_order"), table.numbers("block_map"), tuple(levels))


def _sparse_vector(level: Table, part: str) -> Array:
    holder = level.union(f"array_{part}", "SparseIndexVector")
    values = holder.vector("values") if holder else None
    if values is None:
        raise ModelError(f"one of its sparse levels has no {part}")
    return values


def _signature(table: Table, subgraphs: Sequence[Subgraph]) -> Signature:
    key, subgraph = table.text("signature_key"), table.scalar("subgraph_index")
    with _within(f"signature {key!r}"):
        indices = range(len(_pick(subgraphs, subgraph, "subgraph").tensors))
        inputs, outputs = (
            {
                entry.text("name"): _pick(indices, entry.scalar("tensor_index"), "tensor")
                for entry in table.tables(side, "TensorMap")
            }
            for side in ("inputs", "outputs")
        )
    return Signature(key, subgraph, inputs, outputs)


def _appended_files(content: bytes) -> dict[str, bytes]:
    """The members of a zip archive that follows the flatbuffer."""
    if b"PK\x05\x06" not in content[-(2**16 + 22) :]:
        return {}
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_APPENDED_BYTES:
                raise ValueError(f"they unpack to more than {_MAX_APPENDED_BYTES} bytes")
            return {name: archive.read(name) for name in archive.namelist()}
    except Exception as error:  # zipfile and its codecs raise many kinds; the model runs anyway.
        warnings.warn(f"ignoring the model's appended files: {error}", ModelWarning, stacklevel=4)
        return {}
