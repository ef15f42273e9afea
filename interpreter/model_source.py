"""The forms in which the tools' Python functions take a model."""

import os

from lucilite.models.graph import Model
from lucilite.models.loader import load_model

ModelSource = str | os.PathLike[str] | bytes | Model


def as_model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else load_model(source)
