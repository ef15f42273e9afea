"""Every operator on the cases that `lucilite conform` generates, and what those cases cover."""

import re
from collections import defaultdict

import numpy as np
import pytest

from lucilite import Interpreter, LuciliteError, assert_conforms, conform
from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.conformance.generation.catalog import (
    catalog,
    declared_types,
    recipes_for,
    wrong_number_of_operands,
)
from lucilite.tools.conformance.generation.common import USUAL
from lucilite.tools.conformance.generation.judges import BY_MICRO, BY_REFERENCE, by_micro
from lucilite.tools.conformance.support import micro_support
from lucilite.tools.faults.planting import COMMON
from lucilite.tools.oracle.client import MICRO, OracleError, is_installed
from tests.support.cases import Case, names_not_sampled, needs_micro, sampled
from tests.support.oracle import litert

OPERATORS = sorted(builtin_kernels())
CORE = ["DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "PAD", "PADV2", "MIRROR_PAD"]
ON_MICRO = [name for name in OPERATORS if micro_support(name) and micro_support(name).types]


def compiled_cases(operator):
    """Compiling takes most of the time, so the quick run compiles only one case of each kind.

    If the operator takes any type, the rare types are left out, because their code is similar.
    """
    kinds, takes_any_type = defaultdict(list), "float8_e5m2" in declared_types(operator)
    for recipe in sampled(recipes_for(operator)):
        if not takes_any_type or recipe.variant in USUAL.split():
            kinds[recipe.topic, recipe.variant, recipe.special_value].append(recipe.name)
    return [names[0] for names in kinds.values()]


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_declared_type_is_compared(operator):
    compiled = compiled_cases(operator)
    outcomes = [*conform(operator, only=compiled, oracle=litert).outcomes]
    if others := {x.name for x in sampled(recipes_for(operator)) if not x.is_large} - set(compiled):
        outcomes += conform(operator, only=others, backends="reference", oracle=litert).outcomes
    excused = () if is_installed(MICRO) else [BY_MICRO.name]
    wrong = [x for x in outcomes if x.verdict != "passed" and x.judge not in excused]
    assert not wrong, "\n".join(map(str, wrong))
    assert {x.type for x in outcomes if x.judge} >= set(declared_types(operator))
    assert any(not x.judge for x in outcomes), "no case must be refused"


def test_the_generators_of_an_operator_are_in_the_file_named_like_its_kernel():
    assert list(catalog()) == OPERATORS
    for operator, recipes in catalog().items():
        file = builtin_kernels()[operator].__module__.rpartition(".")[2]
        modules = {
            x.generator.__module__ for x in recipes if x.generator is not wrong_number_of_operands
        }
        assert modules == {f"lucilite.tools.conformance.cases.{file}"}, operator


@pytest.mark.parametrize("operator", OPERATORS)
def test_invalid_cases_are_refused_with_the_message_that_they_state(operator):
    for recipe in recipes_for(operator):
        if recipe.must_be_refused:
            case = recipe.make()[0]
            with pytest.raises(LuciliteError) as caught:
                case.run_on(Interpreter(case.model, backend="reference"))
            assert re.search(recipe.refusal, caught.value.reason), (
                recipe.name,
                caught.value.reason,
            )


@needs_micro
@pytest.mark.slow
@pytest.mark.parametrize("operator", ON_MICRO)
def test_micro_arithmetic(operator):
    """Only an operator with its own arithmetic has other generated code, so only it is compiled."""
    support = micro_support(operator)
    backend = "auto" if support.own_arithmetic else "reference"
    report = assert_conforms(
        operator,
        arithmetic="micro",
        backends=["reference", backend],
        skip=names_not_sampled(operator),
        oracle=litert,
    )
    recipes = list(recipes_for(operator))
    comparable = {str(x.input_type()) for x in recipes if x.runs_on_micro}
    assert {x.type for x in report.having("passed")} == comparable
    assert set(support.types.split()) - comparable <= {x.variant for x in recipes if x.micro_bug}


def test_every_operator_on_floats_meets_special_values():
    takes_floats = (name for name in OPERATORS if "float32" in declared_types(name))
    without = {x for x in takes_floats if not any(each.special_value for each in recipes_for(x))}
    # The first four take their floats as constants, which test_extreme_values.py covers.
    assert without == {
        *("DENSIFY", "EMBEDDING_LOOKUP", "HASHTABLE_LOOKUP", "LSH_PROJECTION"),
        *("RANGE", "SignalRfft"),
    }


def test_special_values_catch_a_kernel_that_loses_them():
    class Tidy(builtin_kernels()["NEG"]):
        def execute(self, x):
            return np.nan_to_num(-x)

    class Smeared(Tidy):
        def execute(self, x):
            return x.max() - x - x.max()

    def failures(kernel):
        """The special values that make a case fail, though it passes without them."""
        settings = {"types": "float32", "backends": "reference", "rounds": 3}
        report = conform("NEG", kernels={"NEG": kernel}, oracle=litert, **settings)
        failed = {each.case for each in report.failures}
        parts = (name.partition("_with_") for name in failed)
        return {value for plain, _, value in parts if plain not in failed}

    assert failures(Tidy) == {"nan", "inf", "minus_inf"}
    assert "outlier" in failures(Smeared)


def test_cases_called_empty_have_an_empty_tensor():
    recipes = [each for name in OPERATORS for each in recipes_for(name) if each.is_empty]
    assert recipes
    for recipe in recipes:
        case, _ = recipe.make()
        (outputs,) = BY_REFERENCE.results(case, litert)
        assert not all(x.size for x in (*case.inputs, *outputs)), recipe.name


@pytest.mark.parametrize("operator", [x for x in OPERATORS if re.search("CONV|LSTM|RNN|SVDF", x)])
def test_layers_are_not_drawn_so_that_their_outputs_saturate(operator):
    varied = defaultdict(list)
    for recipe in recipes_for(operator):
        if not (
            recipe.must_be_refused or recipe.is_large or recipe.special_value or recipe.is_fixed
        ):
            output = Case.of(recipe.make()[0]).run("reference")[0]
            varied[recipe.topic, recipe.variant].append(np.unique(output).size > 2)
    assert [kind for kind, cases in varied.items() if not any(cases)] == []


@pytest.mark.slow
@pytest.mark.parametrize("operator", OPERATORS)
def test_another_seed(operator):
    unjudged = () if is_installed(MICRO) else recipes_for(operator, 1)
    skip = [each.name for each in unjudged if each.judge is by_micro]
    assert_conforms(
        operator,
        seed=1,
        backends="auto",
        skip=[*skip, *names_not_sampled(operator, 1, 13)],
        oracle=litert,
    )


@pytest.mark.slow
@pytest.mark.parametrize("operator", COMMON.split())
def test_every_edge_case(operator):
    topics = {f"*/{each.topic}/*" for each in catalog()[operator] if each.is_fixed}
    assert_conforms(operator, backends="reference", only=topics, oracle=litert)


@pytest.mark.slow
@pytest.mark.parametrize("operator", CORE)
def test_a_4k_frame_on_two_threads(operator):
    settings = {"backends": "auto", "num_threads": 2, "large": True, "only": "*/frame_4k/int8/*"}
    assert_conforms(operator, oracle=litert, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("operator", OPERATORS)
def test_litert_does_not_run_what_must_be_refused(operator):
    for recipe in recipes_for(operator):
        if recipe.must_be_refused:
            with pytest.raises(OracleError):
                BY_REFERENCE.results(recipe.make()[0], litert)
