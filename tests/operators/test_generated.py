"""Every operator on the cases that `lucilite conform` generates, and what those cases cover."""

import pytest

from lucilite.interpreter.conformance import assert_conforms
from lucilite.interpreter.conformance.catalog import catalog, declared_types, recipes_for
from lucilite.interpreter.conformance.judges import BY_MICRO, BY_REFERENCE
from lucilite.interpreter.conformance.on_micro import MICRO_TYPES
from lucilite.interpreter.validation.oracle import MICRO, OracleError, is_installed
from lucilite.kernels.registry import builtin_kernels
from tests.support.cases import needs_micro
from tests.support.oracle import litert

OPERATORS = sorted(builtin_kernels())
WITH_LARGE_CASES = [name for name in OPERATORS if any(each.is_large for each in catalog()[name])]


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_declared_type_is_compared(operator):
    report = assert_conforms(operator, oracle=litert)
    excused = () if is_installed(MICRO) else [BY_MICRO.name]
    assert [str(x) for x in report.having("skipped") if x.judge not in excused] == []
    assert {x.type for x in report.outcomes if x.judge} >= set(declared_types(operator))
    assert any(not x.judge for x in report.outcomes), "no case must be refused"


@needs_micro
@pytest.mark.parametrize("operator", MICRO_TYPES)
def test_micro_arithmetic(operator):
    report = assert_conforms(operator, arithmetic="micro", backends="reference", oracle=litert)
    assert {x.type for x in report.having("passed")} == set(MICRO_TYPES[operator])


@pytest.mark.slow
@pytest.mark.parametrize("operator", OPERATORS)
def test_another_seed(operator):
    assert_conforms(operator, seed=1, oracle=litert)


@needs_micro
@pytest.mark.slow
@pytest.mark.parametrize("operator", MICRO_TYPES)
def test_micro_arithmetic_in_generated_code(operator):
    assert_conforms(operator, arithmetic="micro", backends="auto", seed=1, oracle=litert)


@pytest.mark.slow
@pytest.mark.parametrize("operator", WITH_LARGE_CASES)
def test_large_cases_on_two_threads(operator):
    names = [each.name for each in recipes_for(operator) if each.is_large]
    assert_conforms(operator, backends="auto", num_threads=2, large=True, only=names, oracle=litert)


@pytest.mark.slow
@pytest.mark.parametrize("operator", OPERATORS)
def test_litert_does_not_run_what_must_be_refused(operator):
    for recipe in recipes_for(operator):
        if recipe.must_be_refused:
            with pytest.raises(OracleError):
                BY_REFERENCE.results(recipe.make()[0], litert)


def test_cases_called_empty_have_an_empty_tensor():
    recipes = [each for name in OPERATORS for each in recipes_for(name) if each.is_empty]
    assert recipes
    for recipe in recipes:
        case, _ = recipe.make()
        (outputs,) = BY_REFERENCE.results(case, litert)
        arrays = [
            *case.inputs,
            *outputs,
            *(x.data for x in case.graph.tensors if x.data is not None),
        ]
        assert any(not x.size or (x.dtype.kind == "i" and 0 in x) for x in arrays), recipe.name
