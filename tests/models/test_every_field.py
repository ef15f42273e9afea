"""Each field of the schema is obeyed, or is listed here as having no effect on results.

To see that a field is obeyed, the tests change it in a file that runs, and look for other results
or a refusal that is about that field. A field that the loader only copies, and that no kernel
uses, fails.
"""

import re

import numpy as np
import pytest

from lucilite import Interpreter, LimitError, Limits, LuciliteError, ModelBuilder, load_model
from lucilite.kernels.registry import builtin_kernels
from lucilite.models import ElementType, Quantization, Tensor
from lucilite.models.format import schema
from lucilite.models.graph import BlockQuantization
from lucilite.tools.conformance.generation.catalog import recipes_for
from scripts.generate_schema import read_enums, read_tables
from tests.models.samples import (
    ADDEND,
    adder,
    kind_of,
    packed,
    tables_in,
    theirs,
    unpacked,
    with_attachments,
)
from tests.models.test_sparsity import sparse_tensor

# LiteRT's schema, not our table of it: an entry that the table lacks has to fail too.
TABLES, ENUMS = read_tables(theirs), read_enums(theirs)
OPTIONS_TABLES = {name for union, _ in schema.OPTIONS_UNIONS for name in ENUMS[union].values()}
OPERATORS = list(ENUMS["BuiltinOperator"].values())

# By table, or by operator for its options.
NO_EFFECT = {
    "Model.description": "text for people",
    "Model.metadata_buffer": "metadata without names, which no runtime reads",
    "Model.metadata": "other tools' data; the one kind that changes results is refused by name",
    "Metadata.buffer": "part of metadata",
    "SubGraph.name": "text for people",
    "SubGraph.debug_metadata_index": "points at debug data",
    "Operator.debug_metadata_index": "points at debug data",
    "Operator.mutating_variable_inputs": "repeats the tensors' is_variable, which LiteRT goes by",
    "Tensor.name": "text for people",
    "Tensor.has_rank": "kernels work out their outputs' shapes",
    "Tensor.variant_tensors": "describes what a variant holds, which its operators state too",
    "VariantSubType.shape": "part of variant_tensors",
    "VariantSubType.type": "part of variant_tensors",
    "VariantSubType.has_rank": "part of variant_tensors",
    "QuantizationParameters.min": "a record for the converter; the scale and zero point apply",
    "QuantizationParameters.max": "a record for the converter; the scale and zero point apply",
    "CAST.in_data_type": "the input's own type applies",
    "CAST.out_data_type": "the output's own type applies",
    "DEPTHWISE_CONV_2D.depth_multiplier": "redundant: it follows from the weights' shape",
    "SPARSE_TO_DENSE.validate_indices": "asks for a check, which LiteRT does not make either",
    "STABLEHLO_COMPOSITE.name": "its decomposition defines it",
    "STABLEHLO_COMPOSITE.version": "its decomposition defines it",
    "STABLEHLO_COMPOSITE.composite_attributes": "its decomposition defines it",
    "STABLEHLO_COMPOSITE.composite_attributes_format": "its decomposition defines it",
    "STABLEHLO_GATHER.indices_are_sorted": "a promise that only allows a faster kernel",
    "STABLEHLO_SCATTER.indices_are_sorted": "a promise that only allows a faster kernel",
    "STABLEHLO_SCATTER.unique_indices": "a promise that only allows a faster kernel",
    "UNIDIRECTIONAL_SEQUENCE_LSTM.diagonal_recurrent_tensors": "the weights' rank says so",
}
# Fields whose change is refused without naming them, by what the message says in their place.
REFUSALS = {
    "refers to operator code": "Model.operator_codes Operator.opcode_index",
    "has no subgraph": "Model.subgraphs",
    "refers to buffer": "Model.buffers",
    "refers to external file": "Model.external_buffer_groups ExternalBuffer.group",
    "refers to external buffer": """
        Model.external_buffers Tensor.external_buffer ExternalBuffer.id""",
    "has no such file": "ExternalBufferGroup.name",
    "refers to tensor": "SubGraph.tensors Operator.outputs TensorMap.tensor_index",
    "has no writer": "SubGraph.operators",
    "has no kernel for": "OperatorCode.custom_code",
    "inputs; it takes": "OperatorCode.builtin_code OperatorCode.deprecated_builtin_code",
    "it is a variable": "Tensor.is_variable",
    r"values need \d+ bytes": "Tensor.sparsity Buffer.size ExternalBuffer.length",
    "needs one scale": """
        Tensor.quantization QuantizationParameters.details QuantizationParameters.details_type""",
    "has blocks of": "BlockwiseQuantization.block_shape",
    "option mode is missing": "Operator.builtin_options Operator.builtin_options_type",
    "option edge_padding_low is": "Operator.builtin_options2 Operator.builtin_options2_type",
    "its custom.options": """
        Operator.custom_options Operator.large_custom_options_offset
        Operator.large_custom_options_size""",
    "COMPRESSION_METADATA": "Metadata.name",
    "sparse traversal order": "SparsityParameters.traversal_order SparsityParameters.dim_metadata",
    "sparse block map": "SparsityParameters.block_map",
    "has no segments": "DimensionMetadata.array_segments DimensionMetadata.array_segments_type",
    "has no indices": "DimensionMetadata.array_indices DimensionMetadata.array_indices_type",
    "outputs; it gives": """
        FullyConnectedOptions.weights_format LSTMOptions.kernel_type UnpackOptions.num
        SplitOptions.num_splits SplitVOptions.num_splits
        BidirectionalSequenceRNNOptions.merge_outputs
        BidirectionalSequenceLSTMOptions.merge_outputs""",
    "for each of a batch of": """
        SequenceRNNOptions.time_major UnidirectionalSequenceLSTMOptions.time_major
        BidirectionalSequenceRNNOptions.time_major BidirectionalSequenceLSTMOptions.time_major""",
    "output shape .* does not fit": """
        TransposeConvOptions.padding TransposeConvOptions.stride_h TransposeConvOptions.stride_w
        Conv3DOptions.padding""",
    r"(refers to|names|body is) subgraph \d": """
        SignatureDef.subgraph_index WhileOptions.body_subgraph_index
        CallOnceOptions.init_subgraph_index StableHLOCompositeOptions.decomposition_subgraph_index
        StablehloScatterOptions.update_computation_subgraph_index
        StablehloReduceWindowOptions.body_subgraph_index""",
    r"needs one that gives \(bool": "WhileOptions.cond_subgraph_index",
    "window axes": "StablehloScatterOptions.update_window_dims",
    "dropped axes": "StablehloGatherOptions.collapsed_slice_dims",
}
REFUSAL_OF = {field: message for message, fields in REFUSALS.items() for field in fields.split()}
# A model that uses one of these tables is refused, whatever its fields say.
REFUSED_QUANTIZATION = "CustomQuantization", "MultiAxisQuantization"
TAIL_START = 4096


class Sample:
    """A file that runs, as LiteRT's objects."""

    def __init__(self, tree, calls, folder=None, tail=b""):
        self.tree, self.calls, self.folder, self.tail = tree, calls, folder, tail
        self.results = self.run()

    def run(self):
        """All that a caller gets, in a form that `==` compares."""
        source = packed(self.tree).ljust(TAIL_START if self.tail else 0, b"\0") + self.tail
        if self.folder:
            (path := self.folder / "model.tflite").write_bytes(source)
        model = load_model(path if self.folder else source)
        interpreter = Interpreter(
            model, backend="reference", limits=Limits(memory=2**26, timeout=10)
        )
        seen = [each["shape_signature"] for each in interpreter.get_input_details()]
        for inputs in self.calls:
            seen += interpreter.run(*inputs)
        arrays = [
            (x.dtype, x.shape, x.tolist() if x.dtype == object else x.tobytes()) for x in seen
        ]
        return arrays, interpreter.get_signature_list()

    def depends_on(self, table, field):
        name = re.sub("_(.)", lambda match: match[1].upper(), field)
        original = getattr(table, name)
        for value in other_values(kind_of(table), field, original):
            setattr(table, name, value)
            try:
                if self.run() != self.results:
                    return True
            except LuciliteError as error:
                if is_about(error, kind_of(table), field):
                    return True
            finally:
                setattr(table, name, original)
        return False


def is_about(error, kind, field):
    expected = REFUSAL_OF.get(f"{kind}.{field}", rf"\b{field}\b")
    cause = str(error).partition("\n")[0]  # The other lines list the operands.
    return "its kernel failed with" not in cause and bool(re.search(expected, cause))


def other_values(kind, field, value):
    """Values that the format allows, so that a check of the type alone does not count as a use."""
    _, stored, *_ = TABLES[kind][field]
    if kind in OPTIONS_TABLES and (enum := schema.enum_of_option(kind, field)):
        return [code for code in ENUMS[enum] if code != value][:5]
    if isinstance(value, bytes):
        return [value + b"2", b"COMPRESSION_METADATA"][: 1 + (kind == "Metadata")]
    if stored == "reference":
        return [] if value is None else [None]
    if stored.startswith("["):
        items = np.array([0] if value is None or not len(value) else value, stored.strip("[]"))
        return [items + 1, items[::-1].copy()]
    if stored == "bool":
        return [not value]
    if field.endswith("_type"):  # A union's tag.
        return [0]
    return [value + 1, value * 2, abs(value - 1), *([99] if field == "version" else [])]


def convolution_without_bias():
    """Only here is the type of the sums not given by the bias."""
    builder, rng = ModelBuilder(), np.random.default_rng(0)
    weights = builder.constant(rng.integers(-127, 128, (8, 1, 1, 8)), "int8", (0.0031, 0))
    x = builder.input([1, 8, 8, 8], "int16", (0.7, 0))
    model = builder.build(builder.op("CONV_2D", x, weights))
    return Sample(unpacked(model), [[rng.integers(-9999, 9999, (1, 8, 8, 8), np.int16)]])


def table_with_two_handles():
    builder, options = ModelBuilder(), {"key_dtype": "int64", "value_dtype": "string"}
    first, second = (builder.op("HASHTABLE", shape=[1], dtype="resource", **options) for _ in "12")
    builder.add_operator("HASHTABLE_IMPORT", [first, np.int64([7]), [b"seven"]], [])
    return Sample(
        unpacked(builder.build(builder.op("HASHTABLE_SIZE", second, dtype="int64"))), [[]]
    )


def cases_of(operator, topic=""):
    """The conformance cases, after any that an option needs and that they lack."""
    extra = {"CONV_2D": convolution_without_bias, "HASHTABLE": table_with_two_handles}
    if operator in extra:
        yield extra[operator]()
    for recipe in recipes_for(operator, rounds=3):
        is_plain = not (
            recipe.must_be_refused or recipe.is_large or recipe.is_empty or recipe.is_fixed
        )
        if is_plain and recipe.topic.startswith(topic):
            case, _ = recipe.make()
            yield Sample(unpacked(case.model), case.calls)


def first_case(operator):
    return next(cases_of(operator))


def dequantizing(*tensors):
    """A model that gives the real values of the last of these constants."""
    builder = ModelBuilder()
    *_, stored = map(builder.add_tensor, tensors)
    return builder.build(builder.op("DEQUANTIZE", stored, dtype="float32"))


def constant(values, **features):
    return Tensor("", ElementType.of(values.dtype), values.shape, values, **features)


def in_blocks(**layout):
    scales, zero_points = np.float32([[1, 10], [2, 20]]), np.int8([[0, 1], [2, 3]])
    blocks = BlockQuantization(0, 1, **layout)
    stored = constant(np.ones((2, 4), np.int8), block_quantization=blocks)
    return dequantizing(constant(scales), constant(zero_points), stored)


def with_tail():
    """Mfcc's constant and its custom options, both stored after the flatbuffer."""
    builder = ModelBuilder()
    options = {"filterbank_channel_count": 4, "dct_coefficient_count": 2}
    power = np.ones((1, 1, 9), np.float32)
    result = builder.op(
        "Mfcc", power, builder.input([1], "int32"), upper_frequency_limit=9, **options
    )
    tree = unpacked(builder.build(result))
    (operator,) = tree.subgraphs[0].operators
    custom, operator.customOptions = operator.customOptions.tobytes(), None
    operator.largeCustomOptionsOffset = TAIL_START + power.nbytes
    operator.largeCustomOptionsSize = len(custom)
    tree.buffers[1] = theirs.BufferT(offset=TAIL_START, size=power.nbytes)
    return Sample(tree, [[np.int32([20])]], tail=power.tobytes() + custom)


def with_external_buffer(folder):
    (folder / "weights.bin").write_bytes(2 * ADDEND.tobytes())
    tree = unpacked()
    tensor = tree.subgraphs[0].tensors[1]
    tensor.buffer, tensor.externalBuffer = 0, 7
    tree.externalBuffers = [theirs.ExternalBufferT(7, 0, 0, ADDEND.nbytes, b"unpacked")]
    tree.externalBufferGroups = [theirs.ExternalBufferGroupT(b"weights.bin")]
    return Sample(tree, [[ADDEND]], folder)


def samples_of_the_structure(folder):
    """Between them, they have every table other than those of options."""
    yield Sample(unpacked(with_attachments(adder())), [[ADDEND]])
    yield with_tail()
    yield with_external_buffer(folder)
    by_row = Quantization.of([1, 2], [3, 4])
    models = [
        dequantizing(constant(np.ones((2, 2), np.int8), quantization=by_row)),
        in_blocks(block_size=2),
        in_blocks(block_size=0, block_shape=(1, 2)),
    ]
    for index_type in (np.int32, np.uint16, np.uint8):
        builder = ModelBuilder()
        stored = sparse_tensor(np.eye(4, dtype=np.float32), (0, 1, 2), {1: 2}, {1}, index_type)
        models.append(builder.build(builder.op("DENSIFY", builder.add_tensor(stored))))
    yield from (Sample(unpacked(model), [[]]) for model in models)
    yield from map(first_case, ("AudioSpectrogram", "MIRROR_PAD", "STABLEHLO_PAD"))
    yield next(cases_of("UNIDIRECTIONAL_SEQUENCE_LSTM", topic="integers"))  # Has intermediates.


def owned_tables(tree):
    """Each table with its owner: the operator's name for options, and otherwise its own kind."""
    for table in tables_in(tree):
        yield kind_of(table), table
        if kind_of(table) == "Operator" and (
            options := table.builtinOptions or table.builtinOptions2
        ):
            yield (
                ENUMS["BuiltinOperator"][tree.operatorCodes[table.opcodeIndex].builtinCode],
                options,
            )


def ignored(fields, samples):
    """Those of the fields, given as "owner.name", on which none of the samples depends."""
    unseen = set(fields) - set(NO_EFFECT)
    for sample in samples:
        if sample.run() != sample.results:  # Unseeded random numbers would pass for any change.
            continue
        for owner, table in list(owned_tables(sample.tree)):
            for field in TABLES[kind_of(table)]:
                name = f"{owner}.{field}"
                if name in unseen and sample.depends_on(table, field):
                    unseen.remove(name)
        if not unseen:
            break
    return unseen


def options_of(operator):
    return [f"{operator}.{field}" for field in TABLES.get(schema.options_table_of(operator), ())]


def fields_of_the_structure():
    tables = set(TABLES) - OPTIONS_TABLES - set(REFUSED_QUANTIZATION)
    return [f"{table}.{field}" for table in tables for field in TABLES[table]]


def test_every_field_of_the_structure_is_obeyed(tmp_path):
    assert not ignored(fields_of_the_structure(), samples_of_the_structure(tmp_path))


@pytest.mark.parametrize(
    "operator", [x for x in filter(options_of, OPERATORS) if x in builtin_kernels()]
)
def test_every_option_is_obeyed(operator):
    assert not ignored(options_of(operator), cases_of(operator))


def test_an_unrelated_error_does_not_count_as_obeying_a_field(monkeypatch):
    def time_out():
        raise LimitError("the call took too long")

    sample = Sample(unpacked(adder()), [[ADDEND]])
    options = sample.tree.subgraphs[0].operators[0].builtinOptions
    assert sample.depends_on(options, "fused_activation_function")
    monkeypatch.setattr(sample, "run", time_out)
    assert not sample.depends_on(options, "fused_activation_function")


def test_every_options_table_belongs_to_an_operator():
    """So the test above walks it, unless its operator has no kernel and is refused."""
    owned = set(map(schema.options_table_of, OPERATORS))
    assert not [table for table in OPTIONS_TABLES - owned if TABLES.get(table)]


@pytest.mark.parametrize("kind", REFUSED_QUANTIZATION)
def test_the_other_kinds_of_quantization_are_refused(kind):
    tree = unpacked(in_blocks(block_size=2, axes=(0, 1)))
    parameters = tree.subgraphs[0].tensors[2].quantization
    parameters.detailsType = getattr(theirs.QuantizationDetails, kind)
    if kind == "CustomQuantization":
        parameters.details = theirs.CustomQuantizationT()
    with pytest.raises(LuciliteError, match=r"CustomQuantization|multi-axis"):
        Sample(tree, [[]])


def test_only_fields_of_the_schema_are_listed():
    options = (field for operator in OPERATORS for field in options_of(operator))
    assert not set(NO_EFFECT) - {*fields_of_the_structure(), *options}
    assert not set(REFUSAL_OF) - {f"{kind}.{field}" for kind in TABLES for field in TABLES[kind]}
