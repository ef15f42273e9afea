"""Compare exported code with the reference, on public models and on the operators' cases."""

import json
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lucilite import Interpreter, LuciliteError, ModelWarning, export, load_model, serialize_model
from lucilite.interpreter.core.settings import Settings
from lucilite.tools.conformance.generation.catalog import recipes_for
from lucilite.tools.inspection.survey import survey
from lucilite.tools.oracle.client import OPTIMIZED, REFERENCE, XNNPACK, OracleRefusedError
from lucilite.tools.oracle.matching import MODEL_TOLERANCE, difference
from lucilite.tools.seeding.seeded_inputs import seeded_inputs
from tests.support.cases import invoke, sampled
from tests.support.oracle import litert
from tests.tools.exporting.systems import output_of, run_exported, tool

CALLS = 3
# A compiler's runtime has names that start with two underscores.
ALLOWED_SYMBOLS = ("memcpy", "memmove", "memset", "__", "_GLOBAL_OFFSET_TABLE_")


class PublicModel:
    """A model of the corpus, with seeded inputs and LiteRT's results for three calls in a row."""

    def __init__(self, corpus, name):
        manifest = json.loads((corpus / "manifest.json").read_text())
        (entry,) = (each for each in manifest if each["name"] == name)
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            self.name, self.model = name, load_model(corpus / entry["file"])
        graph, resized = self.model.subgraphs[0], entry["litert"]["resized_inputs"].values()
        self.shapes = [*resized] or [graph.tensors[index].shape for index in graph.inputs]
        self.calls = [seeded_inputs(self.model, self.shapes, seed) for seed in range(CALLS)]
        self._content = serialize_model(self.model)  # Loading mends what LiteRT would refuse.

    def exported(self, folder, target, **options):
        shapes = [(None, shape) for shape in self.shapes]
        return export(self.model, folder, name=self.name, target=target, shapes=shapes, **options)

    def expected(self):
        """Our `reference` backend judges a model with operators that LiteRT lacks."""
        for runtime in REFERENCE, OPTIMIZED:
            with suppress(OracleRefusedError):
                return litert.run_calls(self._content, self.calls, runtime)
        print(f"{self.name}: LiteRT refuses it")
        interpreter = Interpreter(self.model, backend="reference")
        return [invoke(interpreter, inputs) for inputs in self.calls]

    def sensitivity(self, expected):
        """How far LiteRT's own other kernels are from its reference. Rounding can be amplified."""
        others = (litert.run_calls(self._content, self.calls, x) for x in (OPTIMIZED, XNNPACK))
        return max(worst_error(each, expected) for each in others)


def compiles_wholly(model, shapes):
    """Whether the interpreter runs it without NumPy, on inputs and outputs of a fixed size."""
    found, graph = survey(model, 0, list(map(tuple, shapes)), Settings("cpu")), model.subgraphs[0]
    is_fixed = all(graph.tensors[i].type.is_fixed_width for i in (*graph.inputs, *graph.outputs))
    return is_fixed and not found.refusals and "reference" not in found.backends.values()


def worst_error(results, expected):
    """For floats, as a share of each output's largest value. Integers must be equal."""
    pairs = (pair for x in zip(results, expected, strict=True) for pair in zip(*x, strict=True))
    found = [difference(*pair, MODEL_TOLERANCE) for pair in pairs]
    inexact = [str(each) for each in found if each.relative is None and not each.matches]
    assert not inexact, inexact
    return max(each.relative or 0 for each in found)


def assert_needs_no_runtime(exported):
    if (file := exported.files[1]).suffix != ".o":
        return
    listed = [x.split() for x in output_of([tool("readelf"), "-sW", file]).decode().splitlines()]
    found = [(row[-2], row[-1]) for row in listed if "GLOBAL" in row or "WEAK" in row]
    prefix = f"{exported.interface.name}_"
    assert all(x.startswith(ALLOWED_SYMBOLS if at == "UND" else prefix) for at, x in found), found
    assert b" WA " not in output_of(["readelf", "-SW", file]), "it has a writable section"


def failing_cases(operators, target, folder, every=32, most=None):
    """Export sampled cases, and link them all into one program. Also return how many ran."""
    exports, calls, references = [], [], {}
    for operator in operators:
        recipes = [x for x in sampled(recipes_for(operator, 0), every) if not x.is_large]
        valid = [each for each in recipes if not (each.refusal or each.is_empty)]
        for recipe in valid[:: max(len(valid) // most, 1) if most else 1]:
            case = recipe.make()[0]
            shapes = [(None, each.shape) for each in case.inputs]
            model = _with_dynamic_shapes(case) if len(exports) % 2 else case.model
            if compiles_wholly(model, [each.shape for each in case.inputs]):
                name = f"case{len(exports)}"
                exports.append(export(model, folder, name=name, target=target, shapes=shapes))
                calls.append(case.calls)
                references[recipe.name] = _on_numpy(case)
                assert_needs_no_runtime(exports[-1])
    results = run_exported(target, exports, calls) if exports else []
    compared = zip(references.items(), results, strict=True)
    failing = [f"{name}: {x}" for (name, due), ran in compared if (x := _mismatch(ran, due))]
    return failing, len(exports)


def _with_dynamic_shapes(case):
    """Routines then take their sizes as arguments."""
    tensors = [
        replace(x, shape_signature=(-1,) * len(x.shape)) if at in case.graph.inputs else x
        for at, x in enumerate(case.graph.tensors)
    ]
    return case.with_graph(tensors=tuple(tensors)).model


def _on_numpy(case):
    interpreter = Interpreter(model_content=case.model, backend="reference")
    try:
        return [invoke(interpreter, inputs) for inputs in case.calls]
    except LuciliteError:
        return None


def _mismatch(results, expected):
    if (expected is None) != any(isinstance(each, int) for each in results):
        return "only one side fails"
    pairs = (
        pair for x in zip(results, expected or (), strict=False) for pair in zip(*x, strict=True)
    )
    found = (difference(actual, np.asarray(wanted)) for actual, wanted in pairs)
    return next((str(each) for each in found if not each.matches), None)
