"""What a model is: plain graph data, and how to read, write and build it."""

from lucilite.models.builder import ModelBuilder
from lucilite.models.element_type import ElementType
from lucilite.models.errors import LimitError, LuciliteError, ModelError
from lucilite.models.graph import Model, Operator, Quantization, Signature, Subgraph, Tensor
from lucilite.models.limits import Limits
from lucilite.models.loader import load_model
from lucilite.models.writer import save_model, serialize_model

__all__ = [
    "ElementType",
    "LimitError",
    "Limits",
    "LuciliteError",
    "Model",
    "ModelBuilder",
    "ModelError",
    "Operator",
    "Quantization",
    "Signature",
    "Subgraph",
    "Tensor",
    "load_model",
    "save_model",
    "serialize_model",
]
