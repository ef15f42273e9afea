"""lucilite has every operator that LiteRT has, in every combination of types that LiteRT runs.

LiteRT is asked; nothing here lists operators or types. Where it runs a combination only because
it does not check the types, the operator's cases file says so, with `on_litert(misreads=...)`.
"""

import os
import re
from importlib.resources import files

import numpy as np
import pytest

from lucilite import ModelBuilder, serialize_model
from lucilite.kernels import registry
from lucilite.kernels.type_groups import FLOAT16, INT8, INT16, INT32
from lucilite.models.format import schema
from lucilite.tools.conformance.generation.catalog import catalog
from lucilite.tools.conformance.support import StoredOperator, litert_support
from lucilite.tools.oracle.client import OPTIMIZED, REFERENCE, XNNPACK
from lucilite.tools.oracle.matching import difference
from tests.support.litert_batches import ask_litert
from tests.support.retyping import forms_of, our_results

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="LiteRT runs in forked processes")

NOT_OPERATORS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}
BUILTINS = set(schema.enum_names("BuiltinOperator").values()) - NOT_OPERATORS
RUNTIMES = REFERENCE, OPTIMIZED, XNNPACK
# Enough to tell a result that was rounded to a narrower type from one of misread bytes.
ROUGH_TOLERANCE = 0.02


def missing_operators(names):
    """Those of the names that LiteRT has a kernel for, and we do not."""
    names, requests = sorted(set(names) - set(registry.builtin_kernels())), []
    for name in names:
        builder = ModelBuilder()
        content = serialize_model(builder.build(builder.op(name)))
        requests.append((REFERENCE if name in BUILTINS else OPTIMIZED, content, []))
    unknown = re.compile(
        "Didn't find op for builtin opcode|unresolved custom op|Select TensorFlow op"
    )
    answers = zip(names, ask_litert(requests), strict=True)
    return [name for name, answer in answers if not unknown.search(str(answer))]


def words_in_the_wheel():
    """LiteRT cannot list its custom operators, but their names must be among its strings."""
    libraries = (x for x in files("ai_edge_litert").iterdir() if x.name.startswith("libpywrap"))
    content = b"".join(each.read_bytes() for each in libraries)
    words = map(bytes.decode, re.findall(rb"\0([A-Za-z][\w.]{3,48})(?=\0)", content))
    return {word for word in words if not (word.startswith("xnn_") or word in NOT_OPERATORS)}


def missing_forms(names):
    """The operators and types that one of LiteRT's interpreters runs, and that we refuse."""
    asked, requests = [], []
    for form in (form for name in names for form in refused_forms(name)):
        content = serialize_model(form.case.model)
        asked += [form] * len(RUNTIMES)
        requests += [(runtime, content, form.case.inputs) for runtime in RUNTIMES]
    answers = zip(asked, ask_litert(requests), strict=True)
    return sorted({str(form) for form, answer in answers if is_accepted(form, answer)})


def refused_forms(name):
    """Types that we take with some scales are not refused, whatever we say to other scales."""
    forms = [form for form in forms_of(name) if not is_misread(form)]
    taken = {str(form) for form in forms if our_results(form.case) is not None}
    return [form for form in forms if str(form) not in taken]


def is_misread(form):
    support = litert_support(form.operator)
    stored = StoredOperator(*form.case.find(form.operator), {})
    return support and any(applies(stored) for applies in support.misreads.values())


def is_accepted(form, answer):
    """Many kernels overwrite their output's type, and check the type of only one input."""
    graph = form.case.graph
    types = [graph.tensors[index].type.dtype for index in graph.outputs]
    if isinstance(answer, str):
        return False
    if [object if x.dtype.kind == "S" else x.dtype for x in answer] != types:
        return False
    pairs = zip(answer, form.earlier_results or (), strict=False)
    widened = (
        (x.astype(np.complex128), y.astype(np.complex128)) for x, y in pairs if x.dtype.kind != "S"
    )
    with np.errstate(all="ignore"):
        return all(difference(*pair, ROUGH_TOLERANCE).matches for pair in widened)


def test_no_builtin_operator_is_missing():
    assert missing_operators(BUILTINS) == []


@pytest.mark.slow
def test_no_custom_operator_is_missing():
    words = words_in_the_wheel()
    assert {"Mfcc", "odml.update_kv_cache"} <= words, "the wheel keeps its names elsewhere"
    assert missing_operators(words) == []


def test_no_type_is_missing():
    assert missing_forms(catalog()) == []


def test_it_notices_a_type_that_is_removed(monkeypatch):
    # Only XNNPACK has the first, and the last needs a particular scale.
    removed = {"SQRT": FLOAT16, "FLOOR_MOD": INT16, "UNIQUE": INT8, "LOG_SOFTMAX": INT8}
    catalog()  # Cases that follow a kernel's types are declared on import.
    for name, element_type in removed.items():
        kernel = registry.builtin_kernels()[name]
        monkeypatch.setattr(
            kernel, "types", tuple(x for x in kernel.types if x is not element_type)
        )
        others = [x for x in catalog()[name] if x.variant != str(element_type)]
        monkeypatch.setitem(catalog(), name, others)
    found = {form.partition(",")[0] for form in missing_forms(removed)}
    assert found == {f"{name} with input 0 {x}" for name, x in removed.items()}


def test_it_notices_an_index_type_that_is_removed(monkeypatch):
    monkeypatch.setattr("lucilite.kernels.operators.ranking.INDICES", (INT32,))
    found = missing_forms(["ARG_MAX"])
    assert found
    assert all("input 1 int64" in form for form in found)


def test_it_notices_an_operator_that_is_removed(monkeypatch):
    catalog(), list(registry.builtin_kernels())  # Whatever registers them is imported by now.
    for name in ("ABS", "Mfcc"):
        monkeypatch.delitem(registry._builtin_kernels, name)
    assert missing_operators(["ABS", "CALL", "Mfcc", "NoSuchOperator"]) == ["ABS", "Mfcc"]
