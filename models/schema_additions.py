"""What the format has gained since `tflite` 2.18."""

# table -> field -> (slot, kind). Brackets mark a vector.
FIELDS = {
    "BlockwiseQuantization": {
        "scales": (0, "int32"),
        "zero_points": (1, "int32"),
        "block_size": (2, "int32"),
        "block_shape": (3, "[int32]"),
    },
    "MultiAxisQuantization": {
        "scales": (0, "int32"),
        "zero_points": (1, "int32"),
        "block_size": (2, "int32"),
        "quantized_dimensions": (3, "[int32]"),
    },
    "ExternalBuffer": {
        "id": (0, "uint32"),
        "group": (1, "uint32"),
        "offset": (2, "uint64"),
        "length": (3, "uint64"),
        "packing": (4, "reference"),
    },
    "ExternalBufferGroup": {"name": (0, "reference")},
    "Model": {"external_buffer_groups": (8, "reference"), "external_buffers": (9, "reference")},
    "Tensor": {"external_buffer": (10, "uint32")},
    "FullyConnectedOptions": {"quant_spec": (5, "[uint8]")},
    "StablehloCaseOptions": {"branch_subgraph_indices": (0, "[int32]")},
}

ENUM_MEMBERS = {
    "BuiltinOperator": {209: "STABLEHLO_CASE"},
    "BuiltinOptions2": {23: "StablehloCaseOptions"},
    "QuantizationDetails": {2: "BlockwiseQuantization", 3: "MultiAxisQuantization"},
}
