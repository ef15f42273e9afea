"""What a model says of itself: its authors, how its inputs are prepared, and its labels."""

import json
import math
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

from lucilite.models import metadata_schema as schema
from lucilite.models.errors import ModelError, ModelWarning
from lucilite.models.flatbuffer import Table
from lucilite.models.graph import Model

METADATA_KEY = "TFLITE_METADATA"

Labels = Mapping[int, str]

_NUMBERED_LABEL = re.compile(r"(\d{1,9})[\s:,;]+(.+)")


@dataclass(frozen=True)
class Normalization:
    """real = (pixel - mean) / std, for pixels in 0..255; one pair, or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class BoxFormat:
    form: str = "corners"  # Or "corner and size", or "centre and size". x comes before y.
    order: tuple[int, ...] = (0, 1, 2, 3)  # Where the tensor keeps each of the form's numbers.
    in_pixels: bool = False  # Otherwise in shares of the picture's sides.


@dataclass(frozen=True)
class TensorMetadata:
    name: str = ""
    description: str = ""
    normalization: Normalization | None = None
    labels: Labels = field(default_factory=dict)
    boxes: BoxFormat | None = None
    sample_rate: int | None = None
    sound_channels: int | None = None


@dataclass(frozen=True)
class Metadata:
    """`inputs` and `outputs` go with the first subgraph's, in order, or else are empty."""

    name: str = ""
    description: str = ""
    version: str = ""
    author: str = ""
    license: str = ""
    inputs: tuple[TensorMetadata, ...] = ()
    outputs: tuple[TensorMetadata, ...] = ()


def read_metadata(model: Model) -> Metadata:
    """The model's metadata; blank if it has none. Damage gives a warning, as the model can run."""
    if METADATA_KEY not in model.metadata:
        return Metadata()
    try:
        return _metadata(model.metadata[METADATA_KEY], model)
    except ModelError as error:
        warnings.warn(f"ignoring the model's metadata: {error}", ModelWarning, stacklevel=2)
        return Metadata()


def parse_labels(content: bytes) -> Labels:
    """Labels by class, from a file with one on each line, or with "3 cat" on each."""
    text = content.decode(json.detect_encoding(content), "replace")
    lines = [" ".join(line.split()) for line in re.split("\r\n|\r|\n", text.rstrip())]
    numbered = [_NUMBERED_LABEL.fullmatch(line) for line in lines if line]
    by_number = {int(match[1]): match[2] for match in numbered if match}
    # Labels such as "10 cents" begin with numbers too, but those do not start at 0 or 1.
    if len(by_number) == len(numbered) and min(by_number, default=0) <= 1:
        return by_number
    return dict(enumerate(lines))


def _metadata(content: bytes, model: Model) -> Metadata:
    if content[4:8] != schema.IDENTIFIER:
        raise ModelError("it is not in the format 'M001'")
    root, graph = Table.root(content, "ModelMetadata"), model.subgraphs[0]
    subgraphs = root.tables("subgraphs", "SubGraphMetadata")

    def side(name: str, count: int) -> tuple[TensorMetadata, ...]:
        tables = subgraphs[0].tables(name, "TensorMetadata") if subgraphs else []
        if tables and len(tables) != count:
            raise ModelError(f"it describes {len(tables)} {name}, and the model has {count}")
        return tuple(_tensor(table, model.files) for table in tables)

    texts = ("name", "description", "version", "author", "license")
    return Metadata(
        **{name: root.text(name) for name in texts},
        inputs=side("inputs", len(graph.inputs)),
        outputs=side("outputs", len(graph.outputs)),
    )


def _tensor(table: Table, files: Mapping[str, bytes]) -> TensorMetadata:
    boxes = _content(table, schema.BOUNDING_BOX_CONTENT, "BoundingBoxProperties")
    sound = _content(table, schema.AUDIO_CONTENT, "AudioProperties")
    return TensorMetadata(
        name=table.text("name"),
        description=table.text("description"),
        normalization=_normalization(table),
        labels=_labels(table, files),
        boxes=_box_format(boxes) if boxes else None,
        sample_rate=(sound.scalar("sample_rate") or None) if sound else None,
        sound_channels=(sound.scalar("channels") or None) if sound else None,
    )


def _content(tensor: Table, code: int, kind: str) -> Table | None:
    content = tensor.table("content", "Content")
    if content is None or content.scalar("properties_type") != code:
        return None
    return content.table("properties", kind)


def _normalization(tensor: Table) -> Normalization | None:
    for unit in tensor.tables("process_units", "ProcessUnit"):
        if unit.scalar("options_type") != schema.NORMALIZATION_UNIT:
            continue
        options = unit.table("options", "NormalizationOptions")
        mean, std = (options.numbers(name) if options else () for name in ("mean", "std"))
        if not (mean and std and all(std) and all(map(math.isfinite, mean + std))):
            raise ModelError(f"it normalizes by a mean of {mean[:4]} and a std of {std[:4]}")
        return Normalization(mean, std)
    return None


def _labels(tensor: Table, files: Mapping[str, bytes]) -> Labels:
    """The first label file: any others are translations."""
    for file in tensor.tables("files", "AssociatedFile"):
        if file.scalar("type") in schema.LABEL_FILE_TYPES and file.text("name") in files:
            return parse_labels(files[file.text("name")])
    return {}


def _box_format(table: Table) -> BoxFormat:
    order = table.numbers("index") or BoxFormat.order
    if sorted(order) != [0, 1, 2, 3]:
        raise ModelError(f"it orders a box's four numbers as {list(order[:8])}")
    form = schema.BOX_FORMS.get(table.scalar("type"), BoxFormat.form)
    return BoxFormat(form, order, table.scalar("coordinate_type") == schema.PIXEL_COORDINATES)
