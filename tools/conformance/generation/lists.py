"""Models with tensor lists, for the cases of their operators and of control flow."""

from typing import Any

from lucilite.models.builder import ModelBuilder, TensorHandle
from lucilite.models.element_type import Array, ElementType


class ListBuilder(ModelBuilder):
    """Builds operators on lists whose items have one type."""

    def __init__(self, dtype: str = "float32") -> None:
        super().__init__()
        self.item_type = ElementType.of(dtype)

    def list_op(self, name: str, *inputs: Any, **options: Any) -> TensorHandle:
        """`name` is what follows "FlexTensorList"."""
        if name == "Length":
            return self.op("FlexTensorListLength", *inputs, dtype="int32")
        dtype = self.item_type if name in ("GetItem", "Stack") else ElementType.VARIANT
        options = {"element_dtype": self.item_type} | options
        return self.op(f"FlexTensorList{name}", *inputs, dtype=dtype, **options)

    def input_like(self, values: Array) -> TensorHandle:
        return self.input(values.shape, values.dtype)
