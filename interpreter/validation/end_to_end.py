"""Rules 2 and 3 of matching: the fused plan's outputs, and when they may stray."""

from collections.abc import Sequence

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.runtime import Runtime
from lucilite.interpreter.validation.excerpts import called_subgraphs, with_outputs
from lucilite.interpreter.validation.layers import LayerComparison, is_worse
from lucilite.interpreter.validation.matching import MODEL_TOLERANCE, OPERATOR_TOLERANCE, difference
from lucilite.interpreter.validation.report import OutputResult
from lucilite.interpreter.validation.stepper import Call, Recording, Stepper
from lucilite.kernels.narrow_floats import NARROW_FLOATS
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Model, Operator, Subgraph

Traces = list[dict[int, Array]]

# Operators whose float results jump where an input crosses a boundary.
_STEPPING = (
    *("CEIL", "FLOOR", "ROUND", "SIGN", "FLOOR_DIV", "FLOOR_MOD", "FAKE_QUANT"),
    "TFLite_Detection_PostProcess",
)


def compare_outputs(layers: LayerComparison, calls: Sequence[Call]) -> list[OutputResult]:
    stepper, theirs = layers.stepper, layers.theirs.traces
    graph = stepper.graph
    outputs = [tensor for tensor in graph.outputs if not stepper.is_handle(tensor)]
    results = [OutputResult(tensor, graph.tensors[tensor].name) for tensor in outputs]
    seen = [result for result in results if result.tensor in theirs[0]]
    try:
        fused = _run_fused(stepper, stepper.model, calls) if seen else []
    except LuciliteError as error:
        for result in seen:
            result.status, result.reason = "not compared", str(error).partition("\n")[0]
        return results
    for result in seen:
        for call, trace in enumerate(fused):
            found = difference(trace[result.tensor], theirs[call][result.tensor], MODEL_TOLERANCE)
            if is_worse(found, result.difference):
                result.difference, result.call = found, call
                result.status = "agrees" if found.matches else "differs"

    strayed = [result for result in seen if result.status == "differs"]
    statuses = {each.status for each in layers.results.values()}
    if strayed and "differs" not in statuses:
        if "not compared" in statuses:
            for result in strayed:
                result.status = "not compared"
                result.reason = "an operator that was not compared may account for its difference"
        elif reason := _boundary_crossing(layers, calls, fused):
            for result in strayed:
                result.status, result.reason = "agrees", reason
    return results


def _run_fused(stepper: Stepper, model: Model, calls: Sequence[Call]) -> Traces:
    runtime, graph = Runtime(model, stepper.settings), model.subgraphs[0]
    if len(calls[0]) < len(graph.inputs):
        raise UsageError("the model's inputs are not known")
    return [
        dict(zip((*graph.inputs, *graph.outputs), (*call, *runtime.call(0, call)), strict=True))
        for call in calls
    ]


def _boundary_crossing(layers: LayerComparison, calls: Sequence[Call], fused: Traces) -> str | None:
    """Says where the fused plan and the other side fell on two sides of a boundary, if they did.

    The plan is run again, with the tensors around each operator that has boundaries as outputs.
    """
    stepper = layers.stepper
    graph, model = stepper.graph, stepper.model
    jumping = [i for i in stepper.order if _has_boundaries(model, graph, graph.operators[i])]
    if not jumping:
        return None
    around = (tensor for i in jumping for tensor in (*stepper.reads(i), *stepper.results(i)))
    probes = [i for i in dict.fromkeys((*graph.outputs, *around)) if not stepper.is_handle(i)]
    probed = _run_fused(stepper, with_outputs(model, probes), calls)
    is_same_plan = all(
        difference(watched[tensor], plain[tensor], MODEL_TOLERANCE).matches
        for watched, plain in zip(probed, fused, strict=True)
        for tensor in plain
        if not stepper.is_handle(tensor)
    )
    first = _first_jump(stepper, set(jumping), probed, layers.theirs.traces)
    if first is None or not is_same_plan:
        return None
    # Past the jump, the other side says nothing of the plan. The operators, one by one, still do.
    stretches = LayerComparison(stepper, layers.ours, Recording(probed))
    if any(each.status in ("differs", "not compared") for each in stretches.results.values()):
        return None
    return (
        f"it strays from operator {first} {graph.operators[first].name} on, where a float within "
        "tolerance falls on the other side of a rounding or ordering boundary"
    )


def _first_jump(stepper: Stepper, jumping: set[int], ours: Traces, theirs: Traces) -> int | None:
    """The first operator whose inputs match and whose outputs do not.

    None if there is no such operator, or if a tensor differs that does not come from one.
    """
    jumps: list[int] = []
    is_state_astray = False
    for our_trace, their_trace in zip(ours, theirs, strict=True):
        astray: set[int] = set()
        for index in stepper.order:
            reads, results = stepper.reads(index), stepper.results(index)
            has_state = stepper.has_state(index)
            if astray.isdisjoint(reads) and not (has_state and is_state_astray):
                tolerance = OPERATOR_TOLERANCE if index in jumping else MODEL_TOLERANCE
                shared = (i for i in results if i in our_trace and i in their_trace)
                if all(difference(our_trace[i], their_trace[i], tolerance).matches for i in shared):
                    continue
                unseen = (i for i in reads if i not in their_trace and not stepper.is_handle(i))
                if index not in jumping or any(i not in stepper.folded for i in unseen):
                    return None
                jumps.append(index)
            astray.update(results)
            is_state_astray |= has_state
    return next(iter(jumps), None)


def _has_boundaries(model: Model, graph: Subgraph, operator: Operator) -> bool:
    """Whether the least change to a float input can change the result by a whole step."""
    if called := called_subgraphs(operator):
        inner = (
            (model.subgraphs[i], each) for i in called for each in model.subgraphs[i].operators
        )
        return any(_has_boundaries(model, *pair) for pair in inner)
    inputs = [graph.tensors[index] for index in operator.inputs if index is not None]
    if not any(each.type.dtype.kind in "fc" and each.data is None for each in inputs):
        return False
    outputs = [graph.tensors[index].type for index in operator.outputs]
    rounds = any(each.dtype.kind in "iub" or each in NARROW_FLOATS for each in outputs)
    # With integer weights, float inputs are quantized on each call.
    is_hybrid = FLOAT32 in outputs and any(
        each.type.dtype.itemsize == 1 and (each.quantization or each.block_quantization)
        for each in inputs
    )
    return operator.name in _STEPPING or rounds or is_hybrid
