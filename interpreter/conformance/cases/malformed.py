"""What every operator must refuse."""

from dataclasses import replace

from lucilite.interpreter.conformance.case import Case
from lucilite.interpreter.conformance.catalog import catalog, refusals
from lucilite.interpreter.conformance.draw import Draw
from lucilite.kernels.registry import builtin_kernels

_WITHOUT_INPUTS = "CALL_ONCE", "HASHTABLE", "VAR_HANDLE"


@refusals(" ".join(builtin_kernels()), "any")
def wrong_number_of_inputs(draw: Draw, name: str, variant: str) -> Case:
    """A valid case whose operator has lost its inputs; if it takes none, it has gained one."""
    valid = next(x for x in catalog()[name] if not (x.must_be_refused or x.is_large))
    case = valid.generator(draw, name, valid.variant)
    spoiled = case.find(name)[1]
    inputs = case.graph.inputs[:1] if name in _WITHOUT_INPUTS else ()
    operators = (replace(x, inputs=inputs) if x is spoiled else x for x in case.graph.operators)
    return replace(case, judge=None).with_graph(operators=tuple(operators))
