import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from lucilite import ModelBuilder, save_model, validate
from lucilite.tools.oracle import client as oracle
from tests.tools.validation.planted import network

GRAPH = network().subgraphs[0]
WRITTEN = [operator.outputs[0] for operator in GRAPH.operators]


@pytest.fixture
def tensors(lucilite, model_file, tmp_path):
    words = "--random", "--backend", "reference", "--dump", tmp_path / "all.npz"
    assert lucilite("run", model_file, *words)[0] == 0
    with np.load(tmp_path / "all.npz") as dump:
        return {int(key): array for key, array in dump.items()}


@pytest.fixture
def check(lucilite, model_file):
    def against(dump, *words):
        return lucilite("validate", model_file, *words, "--against", dump, "--backend", "reference")

    return against


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "dump").mkdir()
    return tmp_path / "dump"


def test_run_writes_a_dump_that_needs_no_litert(check, tensors, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    assert sorted(tensors) == [0, *WRITTEN]
    assert zipfile.ZipFile(tmp_path / "all.npz").comment.endswith(b"version 1")
    status, text = check(tmp_path / "all.npz")
    assert (status, text.splitlines()[-2]) == (0, "Agrees.")
    status, text = check(oracle.REFERENCE)
    assert status == 2
    assert " ai-edge-litert==2.4.1" in text


@pytest.mark.parametrize("form", ["index.npy", "name.npy", "index.bin", "name.raw", "int32"])
def test_a_folder_is_read_in_every_form(check, tensors, folder, form):
    tensors[WRITTEN[2]].flat[5] += 1
    for index, array in tensors.items():
        key = GRAPH.tensors[index].name if form.startswith("name") else index
        if form.endswith(("bin", "raw")):
            array.tofile(folder / f"{key}{form[-4:]}")
        else:
            np.save(folder / f"{key}.npy", array.astype(int).ravel() if form == "int32" else array)
    (folder / "notes.txt").write_text("from the board")
    status, text = check(folder)
    assert status == 1
    assert "First mismatch: operator 2 MIRROR_PAD" in text
    assert "notes.txt" in text


def test_names_with_slashes_may_be_folders_or_underscores(tensors, folder):
    named = [replace(each, name=f"net/layer:{i}") for i, each in enumerate(GRAPH.tensors)]
    model = replace(network(), subgraphs=(replace(GRAPH, tensors=tuple(named)),))
    (folder / "net").mkdir()
    for index, array in tensors.items():
        np.save(folder / (f"net/layer_{index}" if index % 2 else f"net_layer_{index}"), array)
    report = validate(model, against=folder, backend="reference")
    assert {each.status for each in report.operators} == {"agrees"}


def test_a_partial_dump_narrows_the_fault_to_the_operators_between(tensors):
    partial = {index: tensors[index] for index in (0, WRITTEN[1], WRITTEN[4])}
    assert validate(network(), against=partial, partial=True, backend="reference").agrees
    partial[WRITTEN[4]].flat[3] += 1
    found = validate(network(), against=partial, backend="reference").first_mismatch
    assert (found.operator, found.suspects) == (4, [2, 3, 4])


def gaps(report):
    return [gap["subject"] for gap in report["coverage"]["gaps"]]


def test_a_dump_that_stops_early_agrees_only_if_that_is_meant(check, tensors, folder):
    for index in (0, *WRITTEN[:2]):
        np.save(folder / str(index), tensors[index])
    status, report = check(folder, "--json")
    assert (status, report["status"], gaps(report)) == (2, "not compared", ["operators", "outputs"])
    status, report = check(folder, "--json", "--partial")
    assert (status, gaps(report), report["coverage"]["checked"]["operators"]) == (0, [], 2)
    assert len(report["coverage"]["accepted_gaps"]) == 2
    np.save(folder / str(WRITTEN[1]), ~tensors[WRITTEN[1]])
    assert check(folder)[0] == check(folder, "--partial")[0] == 1


def test_a_dump_needs_every_output_but_no_tensor_before_them():
    builder, x = ModelBuilder(), np.float32([1, -2])
    negated = builder.op("NEG", builder.input([2]))
    model = builder.build(negated, builder.op("ABS", negated), builder.constant([7], "int32"))
    first, second, constant = model.subgraphs[0].outputs

    def status(dump):
        return validate(model, x, against=dump, backend="reference").exit_status

    assert status({first: -x, second: abs(x)}) == 0
    assert status({second: abs(x)}) == 2
    assert status({first: -x, second: abs(x), constant: np.int32([8])}) == 1


def test_an_entry_that_names_no_tensor_is_never_passed_over(check, tensors, folder):
    for index in (0, WRITTEN[-1]):
        np.save(folder / str(index), tensors[index])
    for name in (".DS_Store", "._0.npy", "Thumbs.db", "report.html"):
        (folder / name).write_bytes(b"\0\5")
    assert check(folder)[0] == 0
    np.save(folder / "output", ~tensors[WRITTEN[-1]])
    assert check(folder)[0] == check(folder, "--partial")[0] == 2


def test_what_is_shared_names_no_folder(check, tensors, tmp_path):
    words = "--json", "--html", tmp_path / "page.html", "--reproducer", tmp_path / "case"
    np.savez(tmp_path / "bad.npz", **{str(index): ~array for index, array in tensors.items()})
    status, report = check(tmp_path / "bad.npz", *words)
    assert (status, report["against"]) == (1, "bad.npz")
    for name in ("page.html", "case/reproducer.json"):
        assert tmp_path.name not in (tmp_path / name).read_text(encoding="utf-8")


def test_a_dump_without_the_input_needs_it_given(check, tensors, tmp_path):
    np.save(tmp_path / "x.npy", tensors.pop(0))
    np.savez(tmp_path / "rest.npz", **{str(index): array for index, array in tensors.items()})
    status, text = check(tmp_path / "rest.npz")
    assert status == 2
    assert "5 agree" in text
    assert "give the device's inputs" in text
    assert check(tmp_path / "rest.npz", tmp_path / "x.npy")[0] == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (f"{WRITTEN[0]}.bin", b"abc", "it has 3 values"),
        (f"{WRITTEN[0]}.npy", b"\x93NUMPY\x01", "cut off or damaged"),
        ("unknown.bin", b"abc", "after a tensor's index or name"),
        ("0.bin", bytes(108), "holds no operator's output"),
    ],
)
def test_a_bad_dump_is_an_error_and_no_mismatch(check, folder, name, content, message):
    if name != "unknown.bin":
        (folder / "0.bin").write_bytes(bytes(108))
    (folder / name).write_bytes(content)
    status, text = check(folder)
    assert status == 2
    assert message in text


def test_other_mistakes_are_named(check, tensors, tmp_path, folder):
    np.save(tmp_path / "other.npy", ~tensors[0])
    assert "has other values for input" in check(tmp_path / "all.npz", tmp_path / "other.npy")[1]
    assert "nor one of litert" in check("xnpack")[1]
    np.save(folder / f"{WRITTEN[0]}.npy", tensors[WRITTEN[0]] * 0.03)
    assert "float64 values do not fit" in check(folder)[1]
    with zipfile.ZipFile(tmp_path / "all.npz", "a") as archive:
        archive.comment = b"lucilite tensor dump, version 2"
    assert "upgrade" in check(tmp_path / "all.npz")[1]


def test_the_page_is_whole_and_escapes_the_models_text(lucilite, tensors, tmp_path):
    named = tuple(replace(each, name=f"<script>{each.name}") for each in GRAPH.tensors)
    model = tmp_path / "named.tflite"
    save_model(replace(network(), subgraphs=(replace(GRAPH, tensors=named),)), model)
    tensors[WRITTEN[1]] //= 2
    np.savez(tmp_path / "bad.npz", **{str(index): array for index, array in tensors.items()})
    words = "--against", tmp_path / "bad.npz", "--html", tmp_path / "report.html"
    assert lucilite("validate", model, *words, "--backend", "reference")[0] == 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "First mismatch: operator 1 CONV_2D" in page
    assert '<rect class="own"' in page
    assert '<rect class="inherited"' in page
    assert not any(outside in page for outside in ("<script>", "://", "src=", "<link"))
