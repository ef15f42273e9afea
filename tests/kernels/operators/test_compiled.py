"""Each generated case compiles on the cpu backend, unless its file declares why it does not."""

import re

import pytest

from lucilite import Interpreter
from lucilite.interpreter.core.node import Node
from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.registry import builtin_kernels
from lucilite.tools.conformance.generation.catalog import declared_fallbacks, recipes_for
from scripts.placement import dry_backends
from tests.support.cases import sampled

# Generated code computes in none of these types, and cannot even copy the last two.
UNCOMPILED_TYPES = "bfloat16|float8_.*|complex.*|uint32|uint64|string|resource"


def is_explained_by_the_tensors(reason, case):
    if reason.endswith(" is empty"):
        outputs = Interpreter(case.model, backend="reference").run(*case.inputs)
        constants = (x.data for x in case.graph.tensors if x.data is not None)
        return any(not x.size for x in (*case.inputs, *constants, *outputs))
    named = re.search(rf"(?:no arithmetic in|cannot move) ({UNCOMPILED_TYPES})\b", reason)
    types = {str(x.type) for graph in case.model.subgraphs for x in graph.tensors}
    return bool(named) and named[1] in types


def surprises(operator):
    cpu, covering, used = dry_backends()[0], set(), set()
    for recipe in sampled(recipes_for(operator)):
        if recipe.must_be_refused or recipe.is_large or recipe.special_value:
            continue
        case, declared = recipe.make()[0], [x for x in declared_fallbacks if x.covers(recipe.name)]
        covering.update(declared)
        for placement in cpu.place(case, operator):
            if placement.backend == "cpu" and any(each.is_certain for each in declared):
                yield f"{recipe.name} compiles, though it is declared to fall back"
            if placement.backend == "reference":
                fitting = {each for each in declared if re.search(each.reason, placement.reason)}
                used |= fitting
                if not fitting and not is_explained_by_the_tensors(placement.reason, case):
                    yield f"{recipe.name} falls back: {placement.reason}"
    yield from (f"no case has {each}" for each in covering - used)


@pytest.mark.parametrize("operator", sorted(builtin_kernels()))
def test_cases_compile_unless_they_say_why_not(operator):
    assert list(surprises(operator)) == []


def test_it_notices_when_lowering_is_off(monkeypatch):
    def decline(node):
        raise NotLowerableError("lowering is off")

    monkeypatch.setattr(Node, "lower", decline)
    assert next(surprises("DEPTH_TO_SPACE")).endswith("falls back: lowering is off")
