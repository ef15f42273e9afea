"""Faults planted in users' kernels are found, and shrink to small cases."""

import json
import pickle

import numpy as np
import pytest

import lucilite
from lucilite import UsageError
from lucilite.kernels.registry import builtin_kernels, registered_kernels
from lucilite.kernels.type_groups import BOOL, INT8
from lucilite.tools import cli
from lucilite.tools.conformance import selection
from lucilite.tools.conformance.generation.catalog import catalog, recipes_for
from lucilite.tools.oracle import client as oracle
from tests.support.oracle import litert

PIXEL_SHUFFLE = """
import lucilite

@lucilite.register("DEPTH_TO_SPACE")
class PixelShuffle(lucilite.Kernel):
    def execute(self, x):
        (n, h, w, depth), b = x.shape, self.options["block_size"]
        blocks = x.reshape(n, h, w, depth // b**2, b, b).transpose(0, 1, 4, 2, 5, 3)
        return blocks.reshape(n, h * b, w * b, depth // b**2)
"""


class OneWrongValue(builtin_kernels()["RELU"]):
    def execute(self, x):
        return np.where(x == 77, x ^ 1, super().execute(x))


class WrongInWideRows(builtin_kernels()["PAD"]):
    def execute(self, x, paddings):
        padded = super().execute(x, paddings)
        return padded + (x.size > 0 and x.shape[-1] > 30)


class MirrorsOnAndOn(builtin_kernels()["MIRROR_PAD"]):
    def configure(self, x: lucilite.Operand, paddings: lucilite.Operand):
        return self.padded_shape(x, paddings)


class ReluOfInt8(builtin_kernels()["RELU"]):
    types = (INT8,)


class NoThirdAxis(builtin_kernels()["ZEROS_LIKE"]):
    def configure(self, x: lucilite.Operand):
        x.require_rank(1, 2)
        return x.shape


def check(operator, kernel, **settings):
    kernels = {operator: kernel}
    return lucilite.conform(kernels=kernels, backends="reference", oracle=litert, **settings)


def shrunk_inputs(report):
    assert report.status == 1
    return [each.values[0] for each in report.failures[0].shrunk.description.inputs]


def test_one_wrong_value_shrinks_to_that_value():
    (x,) = shrunk_inputs(check("RELU", OneWrongValue, types="int8"))
    assert x.tolist() == [77]


def test_a_fault_that_needs_a_wide_row_shrinks_to_one_such_row():
    x, paddings = shrunk_inputs(check("PAD", WrongInWideRows, types="float32"))
    assert x.shape == (33,)
    assert not paddings.any()


def test_running_what_must_be_refused_fails_with_the_reason():
    report = check("MIRROR_PAD", MirrorsOnAndOn, only="*/refused_*")
    assert {each.case.split("/")[1] for each in report.failures} == {"refused_beyond_the_mirror"}
    assert "must refuse: operator 0 MIRROR_PAD" in report.failures[0].reason
    assert "by at most" in report.failures[0].reason


def test_refusing_a_valid_case_fails():
    report = check("ZEROS_LIKE", NoThirdAxis)
    assert shrunk_inputs(report)[0].shape == (1, 1, 1)
    assert "it refused a valid case" in report.failures[0].reason
    assert {each.type for each in report.failures} <= {"float32", "int32", "int64"}
    assert "LiteRT's reference does not run it either" in report.having("skipped")[0].reason


def test_types_that_a_kernel_does_not_declare_are_skipped():
    report = check("RELU", ReluOfInt8)
    assert report.status == 0
    assert {each.type for each in report.having("passed") if each.judge} == {"int8"}


def test_a_kernel_that_ran_no_valid_case_has_not_passed():
    report = check("RELU", ReluOfInt8, types="float32")
    assert report.status == 2
    assert gaps(report) == [("kernels", "RELU")]


class Neg(builtin_kernels()["NEG"]):
    pass


def gaps(report):
    assert report.status == (2 if report.coverage.gaps else 0)
    assert all(gap.why in str(report) for gap in report.coverage.gaps)
    return [(gap["subject"], gap["what"]) for gap in report.as_dict()["coverage"]["gaps"]]


def quickly(*operators, **settings):
    return lucilite.conform(*operators, backends="reference", oracle=litert, **settings)


@pytest.mark.parametrize(
    ("name", "operators", "is_left_out"),
    [
        ("relu", (), True),
        ("Relu", ("NEG",), True),
        ("MyOperator", (), True),
        ("MyOperator", ("NEG", "RELU"), True),
        ("MyOperator", ("NEG",), False),
        ("RELU", ("NEG",), False),
    ],
)
def test_a_kernel_that_never_runs_is_left_out_only_on_request(name, operators, is_left_out):
    report = quickly(*operators, kernels={"NEG": Neg, name: OneWrongValue}, only="*/float32/0")
    assert gaps(report) == [("kernels", f"the kernel for {name}")] * is_left_out


def test_a_declared_type_that_no_case_checks_is_a_gap():
    class Wider(Neg):
        types = (*Neg.types, BOOL)

    assert [subject for subject, _ in gaps(check("NEG", Wider))] == ["kernels"]
    assert gaps(check("NEG", Wider, types="float32")) == []


@pytest.mark.parametrize(
    ("settings", "subjects"),
    [
        ({"only": ["NEG/*", "NEG/no_such_topic/*"]}, ["cases"]),
        ({"types": ["float32", "complex128"]}, ["cases"]),
        ({"only": "*/refused_*"}, ["operators"]),
        ({"skip": "*/no_such_topic/*"}, []),
    ],
)
def test_what_was_asked_for_and_has_no_case_is_a_gap(settings, subjects):
    assert [subject for subject, _ in gaps(quickly("NEG", **settings))] == subjects


def test_a_type_leaves_out_the_operators_that_lack_it_unless_they_are_named(monkeypatch):
    """IMAG has float32 only in a case that it must refuse."""
    few = {name: catalog()[name] for name in ("NEG", "IMAG")}
    monkeypatch.setattr(selection, "catalog", lambda: few)
    report = quickly(types="float32")
    assert (gaps(report), {each.operator for each in report.outcomes}) == ([], {"NEG"})
    assert report.coverage.checked == {"operators": 1, "cases": len(report.outcomes)}
    assert gaps(quickly(*few, types="float32")) == [("operators", "IMAG")]


def test_a_type_leaves_out_the_kernels_that_do_not_declare_it():
    report = quickly(kernels={"NEG": Neg, "RELU": ReluOfInt8}, types="float32")
    assert (gaps(report), report.coverage.checked["kernels"]) == ([], 1)


def test_cases_whose_judge_is_not_installed_are_a_gap(monkeypatch):
    monkeypatch.setattr(oracle, "is_installed", lambda runtime: runtime != oracle.MICRO)
    # The shared oracle may have started TFLite Micro already, so this one is new.
    report = lucilite.conform("ADD_N", backends="reference")
    assert [subject for subject, _ in gaps(report)] == ["cases"]
    assert gaps(quickly("ADD_N", skip=[each.case for each in report.having("unjudged")])) == []


def test_a_case_needs_none_before_it():
    """The oracle is new, and its first result is of a type that NumPy does not know by itself."""
    recipes = list(recipes_for("CAST"))
    forward = [each.make()[0] for each in recipes]
    for recipe, case in zip(reversed(recipes), reversed(forward), strict=True):
        assert pickle.dumps(recipe.make()[0].inputs) == pickle.dumps(case.inputs)
    outputs = (case.graph.tensors[case.graph.outputs[0]] for case in forward)
    name = next(
        recipe.name
        for recipe, output in zip(recipes, outputs, strict=True)
        if str(output.type) == "bfloat16" and str(recipe.input_type()) == "float32"
    )
    assert lucilite.conform("CAST", only=name, backends="reference").status == 0


def test_an_oracle_that_crashes_is_reported_as_that():
    class Crashing(oracle.Oracle):
        def run_calls(self, *_):
            raise oracle.OracleCrashedError("LiteRT's reference aborted (SIGABRT)")

    report = lucilite.conform("RANK", backends="reference", oracle=Crashing())
    assert report.status == 2
    assert "LiteRT's reference aborted (SIGABRT)" in str(report)


def test_the_helper_for_pytest_raises_the_report():
    with pytest.raises(AssertionError, match=r"(?s)RELU/.*shrinks to.* = \[77\]"):
        lucilite.assert_conforms(kernels={"RELU": OneWrongValue}, types="int8", oracle=litert)


def test_a_seed_determines_the_cases():
    def first_input(seed):
        return next(recipes_for("ADD", seed)).make()[0].inputs[0].tobytes()

    assert first_input(5) == first_input(5) != first_input(6)


def test_more_rounds_keep_the_first_and_add_as_many_again():
    once, twice = ([each.name for each in recipes_for("PAD", rounds=count)] for count in (1, 2))
    assert twice[: len(once)] == once
    assert len(set(twice)) == 2 * len(once)


def test_the_command_reports_a_failure_as_json(tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(PIXEL_SHUFFLE)
    words = ["conform", "--kernels", str(file), "--type", "int8", "--backend", "reference"]
    assert cli.main([*words, "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["version"], report["status"]) == (1, 1)
    assert report["operators"][0]["failed"] == len(report["failed"])
    shrunk = report["failed"][0]["shrunk"]
    assert (shrunk["options"], shrunk["inputs"][0]["shape"]) == ({"block_size": 2}, [1, 1, 1, 8])
    ((x,),), (actual,) = shrunk["values"]["inputs"], shrunk["values"]["actual"]
    assert np.ravel(actual).tolist() == np.ravel(x)[[0, 4, 1, 5, 2, 6, 3, 7]].tolist()
    assert registered_kernels()["DEPTH_TO_SPACE"] is builtin_kernels()["DEPTH_TO_SPACE"]


def test_limits_apply_to_the_cases():
    settings = {"only": "*/blocks/int8/*", "limits": lucilite.Limits(rank=3)}
    assert "limit" in quickly("DEPTH_TO_SPACE", **settings).failures[0].reason
    words = ["DEPTH_TO_SPACE", "--only", settings["only"], "--backend", "reference"]
    assert cli.main(["conform", *words, "--max-rank", "3"]) == 1


def test_the_command_prints_a_table(capsys):
    assert cli.main(["conform", "rank", "--backend", "reference"]) == 0
    header, row, *_ = capsys.readouterr().out.splitlines()
    assert header.split() == ["operator", "subject", "passed", "failed", "skipped", "unjudged"]
    assert row.split() == ["RANK", "reference", str(len(list(recipes_for("RANK")))), "0", "0", "0"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            ["DEPTH2SPACE"],
            "no cases for an operator 'DEPTH2SPACE'; similar names are DEPTH_TO_SPACE",
        ),
        (["RELU", "--type", "bool"], "no case of RELU meets the conditions"),
        (["--only", "nothing"], "no case meets the conditions"),
        (["RELU", "--type", "int9"], "no element type for int9"),
        (["--kernels", "absent.py"], "No such file"),
        (["--command", "./absent"], "names no program"),
        (["--command", "'"], "cannot read the command"),
        (["--command", "true", "--backend", "cpu"], "a command is checked by itself"),
    ],
)
def test_what_cannot_run_has_status_2(words, message, capsys):
    assert cli.main(["conform", *words]) == 2
    assert message in capsys.readouterr().err


def test_without_litert_the_message_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setattr(oracle, "is_installed", lambda runtime: False)
    assert cli.main(["conform", "RELU"]) == 2
    assert " ai-edge-litert==2.4.1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n1 / 0", r"mine.py, line 2: ZeroDivisionError"),
        ("def", "SyntaxError"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("", "registers no kernel"),
        (PIXEL_SHUFFLE.replace('"DEPTH_TO_SPACE"', '"Mine"'), "no cases for an operator 'Mine'"),
    ],
)
def test_a_file_of_kernels_that_is_of_no_use_is_refused(source, message, tmp_path):
    (file := tmp_path / "mine.py").write_text(source)
    with pytest.raises(UsageError, match=message):
        lucilite.conform(kernels=file)
