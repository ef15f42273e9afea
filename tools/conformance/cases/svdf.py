"""Cases for SVDF."""

from lucilite.tools.conformance.generation.case import Case
from lucilite.tools.conformance.generation.catalog import cases, falls_back, refusals
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import by_micro
from lucilite.tools.conformance.generation.operands import OutputSpec, StateTensor
from lucilite.tools.conformance.generation.recurrent import (
    REAL_FORMATS,
    RecurrentSpec,
    SequenceLayout,
    format_options,
    random_bias,
    random_weights,
)
from lucilite.tools.conformance.generation.values import random_quantization
from lucilite.tools.conformance.support import Conditions, misread, on_litert, on_micro

_NO_BIAS = "it crashes without a bias"
_BUGS: Conditions = {_NO_BIAS: lambda op: 3 not in op.inputs}

on_litert(
    "SVDF",
    misreads=misread(2, "time weights", "float32 int8 uint8 int16")
    | {
        "it reads the bias as float32 beside float inputs, and otherwise as int32": lambda op: (
            op.type(3) not in ("", "float32" if op.type(0) == "float32" else "int32")
        )
    },
)
on_micro("SVDF", "float32 int8", own_arithmetic=True, bugs=_BUGS)


@cases("SVDF", "float")
def weights_at_run_time(draw: Draw, name: str, number_format: str) -> Case:
    return real_svdf(draw, name, number_format).with_runtime_weights().case()


def _svdf_sizes(draw: Draw) -> tuple[int, int, int, int]:
    """Depth, units, rank and memory."""
    return draw.size(11), draw.size(20), *draw.pick((1, 1), (1, 5), (3, 2), (2, 2))


def real_svdf(draw: Draw, name: str, number_format: str) -> RecurrentSpec:
    steps, (depth, units, rank, memory) = SequenceLayout.drawn(draw, name), _svdf_sizes(draw)
    dtype = REAL_FORMATS[number_format][0]
    inputs = [
        steps.input(draw, depth),
        *(random_weights(draw, (units * rank, size), dtype) for size in (depth, memory)),
        random_bias(draw, units),
        StateTensor((steps.batch, units * rank * memory)),
    ]
    options = format_options(number_format, draw.pick("NONE", "RELU", "TANH"))
    return RecurrentSpec(name, inputs, [OutputSpec("float32")], {"rank": rank, **options})


@cases("SVDF", list(REAL_FORMATS), count=4)
def real_filters(draw: Draw, name: str, number_format: str) -> Case:
    return real_svdf(draw, name, number_format).case()


def _integer_svdf(draw: Draw, name: str, state_type: str) -> RecurrentSpec:
    steps, (depth, units, rank, memory) = SequenceLayout.drawn(draw, name, 200), _svdf_sizes(draw)
    scale, zero_point = (3e-4, 0) if state_type == "int16" else (0.08, 5)
    times = random_weights(draw, (units * rank, memory), state_type)
    inputs = [
        steps.input(draw, depth, "int8", random_quantization(draw, "int8")),
        random_weights(draw, (units * rank, depth), "int8"),
        times,
        random_bias(draw, units, "int32", scale * times.quantization[0]),
        StateTensor((steps.batch, units * rank * memory), state_type, (scale, zero_point)),
    ]
    output = OutputSpec("int8", (draw.uniform(0.02, 0.05), -9))
    options = {"rank": rank, "fused_activation_function": "RELU"}
    return RecurrentSpec(name, inputs, [output], options)


@cases("SVDF", "int16", count=4)
@cases("SVDF", "int8", count=2, judge=by_micro)
def integer_states(draw: Draw, name: str, state_type: str) -> Case:
    return _integer_svdf(draw, name, state_type).case()


@cases("SVDF", "float int16", count=2, micro_bug=_NO_BIAS)
def no_bias(draw: Draw, name: str, variant: str) -> Case:
    svdf = (real_svdf if variant == "float" else _integer_svdf)(draw, name, variant)
    return svdf.with_input(3, None).case()


@refusals("SVDF", "must divide", "float")
def rank_that_does_not_divide(draw: Draw, name: str, number_format: str) -> Case:
    return real_svdf(draw, name, number_format).with_options(rank=61).case()


falls_back("the weights are not constant", "SVDF/weights_at_run_time")
