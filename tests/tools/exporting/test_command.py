"""The command's options, its refusals, and the files that it may replace."""

import shutil
import sys

import numpy as np
import pytest

from lucilite import ModelBuilder, UsageError, export, save_model
from lucilite.tools.conformance.generation.subgraphs import variable
from lucilite.tools.exporting.refusals import ExportError
from tests.tools.exporting import samples
from tests.tools.exporting.systems import tool


def names_in(folder):
    return sorted(each.name for each in folder.iterdir())


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("My model (v2).tflite", "My_model_v2"),
        ("3d.tflite", "model_3d"),
        ("v1\u732b.tflite", "v1_82b816b4"),
        ("features.tflite", "model_features"),
    ],
)
def test_the_name_comes_from_the_file(file, name, lucilite, tmp_path):
    save_model(samples.negation(), tmp_path / file)
    status, printed = lucilite("export", tmp_path / file, "-o", tmp_path / "new" / "out")
    assert status == 0
    assert "input 0: 'x' float32 [3]" in printed
    assert names_in(tmp_path / "new" / "out") == [f"{name}.h", f"{name}.o"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "has dynamic dimensions; give --shape 1,N,N,3"),
        ("--shape 1,8,8,4", "CONV_2D"),
        ("--name a-b", "must start with a letter"),
        ("--name numpy --shared", "already has a meaning in Python"),
        ("--name ../a", "must start with a letter"),
        ("--target aarch64-linux --cpu avx2", "aarch64-linux takes one of neon, neon-dot"),
        ("--target wasm --shared", "wasm is always linked"),
        ("--signature other", "there is no signature 'other'"),
        ("--shape 1,8,8,3 --target wasm", "-m pip install"),
        ("--shape 1,9000,9000,3 --target armv7-linux --max-memory 64G", "this target allows"),
    ],
)
def test_a_wrong_option_is_explained(options, message, lucilite, tmp_path, monkeypatch):
    if "pip" in message:
        monkeypatch.setitem(sys.modules, "ziglang", None)
    words = options.split()
    status, printed = lucilite("export", "demo", "-o", tmp_path / "out", *words)
    assert (status, names_in(tmp_path)) == (2, [])
    assert message in printed


def test_a_shape_for_every_input_follows_their_order(tmp_path):
    builder = ModelBuilder()
    model = builder.build(builder.op("ADD", builder.input([1, 8]), builder.input([-1, 8])))
    for shapes in [(None, (1, 8)), (None, (5, 8))], [(None, (5, 8))]:
        inputs = export(model, tmp_path, shapes=shapes).interface.inputs
        assert [each.shape for each in inputs] == [(1, 8), (5, 8)]


def faults_of(model, folder):
    with pytest.raises(ExportError) as raised:
        export(model, folder / "out")
    assert names_in(folder) == []
    return [line.strip() for line in str(raised.value).splitlines()[1:]]


def test_every_operator_at_fault_is_listed_even_after_a_shape_that_depends_on_data(tmp_path):
    builder = ModelBuilder()
    x = builder.input([4])
    noise = builder.op("RANDOM_UNIFORM", np.int32([4]), dtype="float32")
    places = builder.op("WHERE", builder.op("NOT_EQUAL", x, noise, dtype=bool), dtype="int64")
    later = builder.op("WHERE", builder.op("CAST", places, dtype=bool), dtype="int64")
    faults = faults_of(builder.build(later, builder.input([1], "string", name="text")), tmp_path)
    named = [each.partition(":")[0] for each in faults]
    assert named[:3] == ["operator 0 RANDOM_UNIFORM", "operator 2 WHERE", "operator 4 WHERE"]
    assert faults[2].endswith("the shapes of its outputs depend on data")
    assert faults[3] == "input 'text' (string [1]): its elements have no fixed size"


def test_operators_without_kernels_are_listed_with_the_others(tmp_path):
    builder = ModelBuilder()
    noise = builder.op("RANDOM_UNIFORM", np.int32([4]), dtype="float32", shape=[4])
    result = builder.op("Other", builder.op("Mine", noise, shape=[4]), shape=[4])
    faults = faults_of(builder.build(result), tmp_path)
    assert faults[0].startswith("operator 0 RANDOM_UNIFORM")
    assert faults[1:] == [f"operator {x}: there is no kernel for it" for x in ("1 Mine", "2 Other")]


def test_state_that_is_set_up_after_its_first_use_is_refused(tmp_path):
    setup, builder = ModelBuilder(), ModelBuilder()
    setup.add_operator("ASSIGN_VARIABLE", [variable(setup), np.float32([1])], [])
    handle = variable(builder)
    builder.add_operator("ASSIGN_VARIABLE", [handle, builder.input([1])], [])
    builder.add_operator(
        "CALL_ONCE", [], [], init_subgraph_index=builder.add_subgraph(setup.build())
    )
    model = builder.build(builder.op("READ_VARIABLE", handle, shape=[1], dtype="float32"))
    assert faults_of(model, tmp_path) == [
        "operator 2 CALL_ONCE: it sets state up partway through a call"
    ]


def test_a_variable_that_nothing_in_this_signature_sets_is_refused(tmp_path):
    builder = ModelBuilder()
    model = builder.build(
        builder.op("READ_VARIABLE", variable(builder), shape=[1], dtype="float32")
    )
    (fault,) = faults_of(model, tmp_path)
    assert fault.startswith("operator 1 READ_VARIABLE:")
    assert fault.endswith("is read before anything is assigned to it")


def test_an_export_replaces_only_its_own_unchanged_files(tmp_path):
    (tmp_path / "m.py").write_text("mine")
    first = [x.read_bytes() for x in export(samples.negation(), tmp_path, name="m").files]
    export(samples.lookup(), tmp_path, name="m")
    header = tmp_path / "m.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert [x.read_bytes() for x in export(samples.negation(), tmp_path, name="m").files] == first

    header.write_bytes(first[0] + b"/* mine */")
    with pytest.raises(UsageError, match=r"m\.h: that would overwrite a file that is not"):
        export(samples.lookup(), tmp_path, name="m")
    assert header.read_bytes().endswith(b"mine */")
    assert names_in(tmp_path) == ["m.h", "m.o", "m.py"]


@pytest.mark.slow
def test_a_library_of_an_earlier_export_does_not_stay(tmp_path):
    tool("zig")
    export(samples.negation(), tmp_path, name="m", shared=True)
    shutil.copy(tmp_path / "libm.so", tmp_path / "kept.so")
    export(samples.lookup(), tmp_path, name="m")
    assert names_in(tmp_path) == ["kept.so", "m.h", "m.o"]
