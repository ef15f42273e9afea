"""What a model gave for one item, and what that means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import Report, SourcePicture
from lucilite.interpreter.inputs.feed import Feed
from lucilite.interpreter.outputs.classes import (
    Ranked,
    is_score_map,
    is_scores,
    last_operation,
    rank,
    rank_by_area,
)
from lucilite.interpreter.outputs.detections import Detection, Detector
from lucilite.interpreter.outputs.labels import appended_labels, class_count, fit_labels
from lucilite.interpreter.ports import EntryPoint, Port, find_port, listed
from lucilite.models.element_type import Array
from lucilite.models.metadata import Labels, Normalization


@dataclass(frozen=True)
class OutputOptions:
    selected: tuple[str, ...] = ()  # Names or positions. With none, every output.
    labels: Labels | None = None
    top: int = 5
    threshold: float = 0.4
    dequantize: bool = False
    normalization: Normalization | None = None  # Of an output that is a picture.


@dataclass(frozen=True)
class Output:
    port: Port
    array: Array  # As stored, unless it was dequantized or averaged.
    rankings: list[list[Ranked]] = field(default_factory=list)  # One for each sample.
    class_map: Array | None = None  # A segmenter's class for each pixel.

    @property
    def real(self) -> Array:
        return self.port.real(self.array)


@dataclass(frozen=True)
class Result:
    outputs: list[Output]
    detections: list[Detection] | None  # None if the model is no detector.
    picture: SourcePicture | None


class ResultMaker:
    """Knows an entry point's outputs, so that each item's arrays are read the same way."""

    def __init__(self, entry: EntryPoint, options: OutputOptions) -> None:
        self._entry, self._options = entry, options
        self._ports = [_select(entry, name) for name in options.selected] or entry.outputs
        self._detector = None if options.selected else Detector.of(entry)
        self._appended = appended_labels(entry.model)
        self._origins = {port: last_operation(entry.graph, port.index) for port in self._ports}

    def result(self, feed: Feed, calls: Sequence[Sequence[Array]], report: Report) -> Result:
        """From the outputs of each of the feed's calls."""
        columns = zip(self._entry.outputs, zip(*calls, strict=True), strict=True)
        arrays = {port: _joined(port, pieces) for port, pieces in columns if port in self._ports}
        if (detections := self._detections(arrays, feed.picture)) is not None:
            outputs = [Output(port, self._as_asked(port, arrays[port])) for port in self._ports]
            return Result(outputs, detections, feed.picture)
        labels = {port: self._labels(port, array, report) for port, array in arrays.items()}
        if (given := self._options.labels) and not any(labels.values()):
            shapes = ", ".join(str(list(array.shape)) for array in arrays.values())
            raise UsageError(f"the {class_count(given)} labels fit none of the outputs, {shapes}")
        outputs = [self._output(x, arrays[x], labels[x], feed, report) for x in self._ports]
        return Result(outputs, None, feed.picture)

    def _detections(
        self, arrays: dict[Port, Array], picture: SourcePicture | None
    ) -> list[Detection] | None:
        if self._detector is None:
            return None
        labels = self._candidates(self._detector.classes)
        return self._detector.detections(
            arrays, labels[0] if labels else {}, self._options.threshold, picture
        )

    def _labels(self, port: Port, array: Array, report: Report) -> Labels:
        """Those that name this output's classes; none if it has no classes, or no list fits."""
        candidates: Iterable[Labels | None] = ()
        if self._origins[port] == "ARG_MAX":
            candidates = self._candidates(port)
        elif is_scores(array) or is_score_map(array):
            candidates = (fit_labels(x, array.shape[-1], report) for x in self._candidates(port))
        return next(filter(None, candidates), {})

    def _output(
        self, port: Port, array: Array, labels: Labels, feed: Feed, report: Report
    ) -> Output:
        origin, top = self._origins[port], self._options.top
        has_scores = origin != "ARG_MAX" and (labels or origin in ("SOFTMAX", "LOG_SOFTMAX"))
        class_map, rankings = None, []
        if origin == "ARG_MAX" and np.squeeze(array).ndim == 2 and len(array) == 1 and array.size:
            class_map = np.squeeze(array)
        elif origin == "ARG_MAX" and labels:
            rankings = [[Ranked(i, labels.get(i, ""), 1.0)] for i in array.ravel().tolist()]
        elif has_scores and is_score_map(array):
            class_map = array[0].argmax(-1)
        elif has_scores and is_scores(array):
            scores = port.real(array).reshape(-1, array.shape[-1])
            if feed.are_windows and len(scores) > 1:
                report(f"averaged the scores of {len(scores)} windows")
                array = scores = scores.mean(axis=0, keepdims=True, dtype=np.float32)
            rankings = [rank(row, labels, top) for row in scores]
        if class_map is not None:
            rankings = [rank_by_area(class_map, labels, top)]
        return Output(port, self._as_asked(port, array), rankings, class_map)

    def _candidates(self, port: Port) -> list[Labels]:
        if self._options.labels:
            return [self._options.labels]
        return [port.metadata.labels] if port.metadata.labels else self._appended

    def _as_asked(self, port: Port, array: Array) -> Array:
        return port.real(array) if self._options.dequantize else array


def _select(entry: EntryPoint, name: str) -> Port:
    by_position = {str(position): port for position, port in enumerate(entry.outputs)}
    if port := find_port(entry.outputs, name) or by_position.get(name):
        return port
    raise UsageError(f"there is no output {name!r}; the outputs are {listed(entry.outputs)}")


def _joined(port: Port, pieces: Sequence[Array]) -> Array:
    """Along the batch axis, or along a new one where there is none."""
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.shape for piece in pieces}) > 1:
        raise UsageError(f"output {port.name!r} changes its shape between rows or windows")
    return np.concatenate(pieces) if pieces[0].shape[:1] == (1,) else np.stack(pieces)
