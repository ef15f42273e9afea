"""Describe tensors in the dictionaries that LiteRT's users expect."""

from typing import Any

import numpy as np

from lucilite.models.element_type import ElementType
from lucilite.models.graph import Quantization, Shape, Tensor

Details = dict[str, Any]

_NOT_QUANTIZED = Quantization(np.empty(0, np.float32), np.empty(0, np.int64))


def tensor_details(tensor: Tensor, index: int, shape: Shape) -> Details:
    quantization = tensor.quantization or _NOT_QUANTIZED
    scales, zero_points = quantization.scales.copy(), quantization.zero_points.astype(np.int32)
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(tensor.shape_signature or shape, np.int32),
        "dtype": np.bytes_ if tensor.type is ElementType.STRING else tensor.type.dtype.type,
        "quantization": (scales.item(), zero_points.item()) if scales.size == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": zero_points,
            "quantized_dimension": quantization.axis,
            "block_size": tensor.block_quantization.block_size if tensor.block_quantization else 0,
        },
        "sparsity_parameters": {},
    }
