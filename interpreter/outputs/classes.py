"""Recognise the outputs of classifiers and segmenters, and rank their classes."""

import math
from dataclasses import dataclass

import numpy as np

from lucilite.models.element_type import Array
from lucilite.models.graph import Subgraph
from lucilite.models.metadata import Labels

_KEEP_MEANING = ("RESHAPE", "SQUEEZE", "QUANTIZE", "DEQUANTIZE", "CAST")


@dataclass(frozen=True)
class Ranked:
    index: int
    label: str
    score: float  # For a map of classes, the share of the pixels.


def is_scores(array: Array) -> bool:
    """Whether the shape is that of a score for each class, for one sample or a batch."""
    is_vectors = array.ndim > 0 and array.shape[-1] > 1 and math.prod(array.shape[1:-1]) == 1
    return is_vectors and array.size > 0 and array.dtype.kind in "iuf"


def is_score_map(array: Array) -> bool:
    """Whether the shape is that of a score for each class at each pixel."""
    is_map = array.ndim == 4 and len(array) == 1 and min(array.shape[1:]) > 1
    return is_map and array.dtype.kind in "iuf"


def last_operation(graph: Subgraph, tensor: int) -> str | None:
    """The operator that gave a tensor its meaning, before any change of shape or type."""
    for operator in reversed(graph.operators):
        if tensor in operator.outputs:
            if operator.name not in _KEEP_MEANING or not operator.inputs:
                return operator.name
            tensor = -1 if operator.inputs[0] is None else operator.inputs[0]
    return None


def rank(scores: Array, labels: Labels, count: int) -> list[Ranked]:
    best = np.argsort(-scores.astype(np.float64), kind="stable")[:count].tolist()
    return [Ranked(index, labels.get(index, ""), float(scores[index])) for index in best]


def rank_by_area(class_map: Array, labels: Labels, count: int) -> list[Ranked]:
    classes, pixels = np.unique(class_map, return_counts=True)
    best = np.argsort(-pixels, kind="stable")[:count]
    pairs = zip(classes[best].tolist(), (pixels[best] / class_map.size).tolist(), strict=True)
    return [Ranked(index, labels.get(index, ""), share) for index, share in pairs]
