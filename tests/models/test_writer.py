import warnings
from dataclasses import replace

import numpy as np
import pytest

from lucilite import ModelBuilder, ModelError, ModelWarning, load_model, save_model, serialize_model
from lucilite.interpreter.seeded_inputs import seeded_inputs
from lucilite.models import ElementType, Model, Quantization, Subgraph, Tensor, schema, writer
from lucilite.models.graph import BlockQuantization
from tests.models.samples import ADDEND, adder, holding, plain, theirs, with_attachments
from tests.support.cases import random_values
from tests.support.oracle import litert

FIXED_WIDTH = [each for each in ElementType if each.is_fixed_width]
OPERATORS = sorted(set(schema.enum_codes("BuiltinOperator")) - {"CUSTOM"})


def assert_round_trips(model):
    content = serialize_model(model)
    again = load_model(content)
    assert plain(again) == plain(model)
    assert serialize_model(again) == content
    return content


def test_signatures_metadata_and_files_round_trip_and_litert_runs_the_file():
    content = assert_round_trips(with_attachments(adder()))
    np.testing.assert_array_equal(litert.run(content, [ADDEND])[0], 2 * ADDEND)


@pytest.mark.parametrize("element_type", FIXED_WIDTH, ids=str)
@pytest.mark.parametrize("shape", [(), (3, 5)])
def test_constants_of_every_type_round_trip(rng, element_type, shape):
    assert_round_trips(
        holding(Tensor("", element_type, shape, random_values(rng, shape, element_type)))
    )


def test_strings_round_trip_and_litert_reads_them():
    builder, words = ModelBuilder(), [b"", b"\xff\0x", "é".encode()]
    picked = builder.op("GATHER", builder.constant(words), builder.input([2], "int32"))
    content = assert_round_trips(builder.build(picked))
    assert litert.run(content, [np.int32([2, 1])])[0].tolist() == [words[2], words[1]]


@pytest.mark.parametrize(
    "features",
    [
        {"quantization": Quantization.of([0.5, 0.25], [1, -1], axis=1)},
        {"shape_signature": (-1, 2)},
        {"is_variable": True},
        {"has_rank": False},
        {"block_quantization": BlockQuantization(0, None, 32)},
        {"block_quantization": BlockQuantization(0, 0, 0, block_shape=(1, 2))},
        {"block_quantization": BlockQuantization(0, 0, 2, axes=(0, 1))},
    ],
    ids=str,
)
def test_a_tensors_features_round_trip(features):
    assert_round_trips(holding(Tensor("naïve/名前", ElementType.INT8, (1, 2), **features)))


def unusual_value(table, name):
    field, enum = schema.fields_of(table)[name], schema.enum_of_option(table, name)
    if enum:
        return list(schema.enum_codes(enum))[-1]
    return "text" if field.dtype is None else [1, 0] if field.is_vector else not field.default


def test_every_operator_and_option_round_trips():
    builder = ModelBuilder()
    x = builder.input([1])
    for name in OPERATORS:
        table = schema.options_table_of(name)
        fields = schema.fields_of(table) if table else {}
        options = {field: unusual_value(table, field) for field in fields}
        builder.add_operator(name, [x, None], [builder.tensor()], intermediates=[x], **options)
    builder.op("Custom", x, size=3)
    assert_round_trips(builder.build(x))


def test_constants_are_aligned_and_stored_once():
    builder = ModelBuilder()
    constants = [builder.constant(np.ones(size, np.uint8)) for size in (1, 3, 1000, 1000)]
    content = serialize_model(builder.build(*constants))
    start = np.frombuffer(content, np.uint8).ctypes.data
    offsets = [x.data.ctypes.data - start for x in load_model(content).subgraphs[0].tensors]
    assert [offset % 16 for offset in offsets] == [0] * 4
    assert offsets[2] == offsets[3]


def test_constants_that_would_not_fit_go_past_the_flatbuffer(monkeypatch):
    monkeypatch.setattr(writer, "_MOST_INLINE_BYTES", 10)
    content = assert_round_trips(with_attachments(adder()))
    buffer = theirs.Model.GetRootAs(content).Buffers(1)
    assert (buffer.DataLength(), buffer.Size(), buffer.Offset() % 16) == (0, ADDEND.nbytes, 0)
    np.testing.assert_array_equal(litert.run(content, [ADDEND])[0], 2 * ADDEND)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": np.zeros(3, np.float32)}, r"float32\[2\], but its data is float32\[3\]"),
        ({"data": np.zeros(2, np.float64)}, r"but its data is float64\[2\]"),
        ({"shape": (2**31,)}, "cannot be stored"),
    ],
)
def test_a_failed_save_leaves_the_old_file(tmp_path, changes, message):
    path = tmp_path / "model.tflite"
    save_model(adder(), path)
    tensor = replace(Tensor("", ElementType.FLOAT32, (2,)), **changes)
    with pytest.raises(ModelError, match=message):
        save_model(Model((Subgraph((tensor,), (), (), (0,)),)), path)
    assert list(tmp_path.iterdir()) == [path]
    assert plain(load_model(path)) == plain(adder())


@pytest.mark.slow
def test_every_corpus_model_round_trips(corpus):
    for path in sorted((corpus / "models").glob("*.tflite")):
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            assert_round_trips(load_model(path))


@pytest.mark.parametrize(
    "name", ["tiny_kws_int8", "mnist_lstm_int8", "precise_gru", "mp_face_detect_sparse"]
)
def test_litert_gives_the_same_bits_from_a_rewritten_corpus_model(corpus, name):
    original = (corpus / "models" / f"{name}.tflite").read_bytes()
    model = load_model(original)
    main = model.subgraphs[0]
    inputs = seeded_inputs(model, [main.tensors[index].shape for index in main.inputs])
    results = (litert.run(content, inputs) for content in (original, assert_round_trips(model)))
    for before, after in zip(*results, strict=True):
        assert before.tobytes() == after.tobytes()
