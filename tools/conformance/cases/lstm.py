"""Cases for the three LSTM operators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from lucilite.models.graph import Shape
from lucilite.tools.conformance.generation.case import Case, one_operator
from lucilite.tools.conformance.generation.catalog import (
    cases,
    falls_back,
    no_special_values,
    refusals,
)
from lucilite.tools.conformance.generation.draw import Draw
from lucilite.tools.conformance.generation.judges import Equivalent, by_micro
from lucilite.tools.conformance.generation.operands import Constant, OutputSpec, StateTensor
from lucilite.tools.conformance.generation.recurrent import (
    REAL_FORMATS,
    SIGNED_FORMATS,
    RecurrentSpec,
    SequenceLayout,
    random_bias,
    random_weights,
)
from lucilite.tools.conformance.support import Conditions, on_litert, on_micro

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
BIDIRECTIONAL = "BIDIRECTIONAL_SEQUENCE_LSTM"
UNIDIRECTIONAL = "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"
# Combinations of the optional parts of an LSTM. "bias" means the projection's bias.
_FEATURES = (
    "",
    "coupled",
    "peephole",
    "projection",
    "norm",
    "clip",
    "coupled peephole projection bias clip",
    "peephole projection bias norm clip",
    "coupled peephole norm",
)
# Positions among the inputs.
_RECURRENT_WEIGHTS, _PEEPHOLES, _PROJECTION = (5, 6, 7, 8), (9, 10, 11), 16
_CELL_GATE = 3, 7, 14
_DYNAMIC_RANGE_BUG = "it reads dynamic-range weights as floats"
_BUGS: Conditions = {_DYNAMIC_RANGE_BUG: lambda op: "float" in op.type(0) and "int" in op.type(2)}

on_litert(
    f"LSTM {SEQUENCE}",
    misreads={
        "it reads the cell state beside int8 inputs as int16": lambda op: (
            op.type(0) == "int8" and op.type(19) != "int16"
        )
    },
)
# TFLite Micro accepts uint8 only in the weights, which it then misreads.
on_micro(SEQUENCE, "float32 int8 uint8 int16", own_arithmetic=True, bugs=_BUGS)


@dataclass(frozen=True)
class _Parts:
    draw: Draw
    features: str
    depth: int
    cells: int
    units: int

    @classmethod
    def drawn(cls, draw: Draw, features: str, cells: int, more_units: int = -2) -> Self:
        count = draw.size(cells)
        units = max(count + more_units, 1) if "projection" in features else count
        return cls(draw, features, draw.size(7), count, units)

    def for_gates(self, shape: Shape, dtype: str, largest: float | None = None) -> list[Any]:
        return self._each_gate(lambda: random_weights(self.draw, shape, dtype, largest))

    def parameters(
        self, dtype: str, peephole_type: str, bias: Callable[[int], Constant]
    ) -> list[Any]:
        """The 17 weights and biases of one LSTM."""
        peepholes = self.for_gates((self.cells,), peephole_type, 0.5)[:3]
        projection = random_weights(self.draw, (self.units, self.cells), dtype, 1)
        return [
            *self.for_gates((self.cells, self.depth), dtype),
            *self.for_gates((self.cells, self.units), dtype),
            *(peepholes if "peephole" in self.features else [None] * 3),
            *self._each_gate(lambda: bias(self.cells)),
            projection if "projection" in self.features else None,
            bias(self.units) if "bias" in self.features else None,
        ]

    def real_parameters(self, dtype: str) -> list[Any]:
        return self.parameters(dtype, dtype, partial(random_bias, self.draw))

    def norms(self, dtype: str) -> list[Any]:
        return self.for_gates((self.cells,), dtype, 1) if "norm" in self.features else [None] * 4

    def options(self, steps: SequenceLayout) -> dict[str, Any]:
        clips = {"cell_clip": 0.7, "proj_clip": 0.4} if "clip" in self.features else {}
        return {"fused_activation_function": "TANH", **clips, **steps.options}

    def _each_gate(self, make: Callable[[], Constant]) -> list[Any]:
        return [None if "coupled" in self.features else make(), make(), make(), make()]


def real_lstm(
    draw: Draw, name: str, features: str = "", number_format: str = "float"
) -> RecurrentSpec:
    steps, parts = SequenceLayout.drawn(draw, name), _Parts.drawn(draw, features, 6)
    dtype, asymmetric = REAL_FORMATS[number_format]
    states = [StateTensor((steps.batch, size)) for size in (parts.units, parts.cells)]
    inputs = [
        steps.input(draw, parts.depth),
        *parts.real_parameters(dtype),
        *states,
        *parts.norms("float32"),
    ]
    options = parts.options(steps) | {"asymmetric_quantize_inputs": asymmetric}
    return RecurrentSpec(name, inputs, [OutputSpec("float32")], options)


def integer_lstm(
    draw: Draw,
    name: str,
    features: str = "",
    cell_bits: float = 3,
    dtype: str = "int8",
    batch: int = 3,
    more_units: int = -4,
) -> RecurrentSpec:
    def quantization(largest: float) -> tuple[float, int]:
        if dtype == "int16":
            return largest * draw.uniform(0.7, 1.4) / 2**15, 0
        return largest * draw.uniform(0.7, 1.4) / 2**7, int(draw.integers(-20, 20))

    def bias(size: int) -> Constant:
        return random_bias(draw, size, *(("int32", 2e-4) if dtype == "int8" else ("int64", 1e-6)))

    steps = SequenceLayout.drawn(draw, name, batch)
    parts = _Parts.drawn(draw, features, 37, more_units)
    hidden = quantization(0.8)
    inputs = [
        steps.input(draw, parts.depth, dtype, quantization(6)),
        *parts.parameters("int8", "int16", bias),
        StateTensor((steps.batch, parts.units), dtype, hidden),
        StateTensor((steps.batch, parts.cells), "int16", (2.0 ** (cell_bits - 15), 0)),
        *parts.norms("int16"),
    ]
    gates = [(draw.uniform(1e-4, 4e-4), 0) for _ in range(4)]
    intermediates = [*gates, quantization(0.6) if "projection" in features else hidden]
    outputs = [OutputSpec(dtype, hidden)]
    return RecurrentSpec(name, inputs, outputs, parts.options(steps), intermediates)


def narrow_lstm(draw: Draw, features: str = "") -> RecurrentSpec:
    """LiteRT's 8x8_8 integer LSTM, which has twelve intermediate tensors."""
    lstm = integer_lstm(draw, "LSTM", f"{features} projection bias norm", 0, batch=200)
    projection = random_weights(draw, lstm.inputs[_PROJECTION].values.shape, "int8", 0.5)
    scales = draw.uniform(0.7, 1.4, (4, 3)) * [3e-4, 0.03, 0.004]
    intermediates = [(scale, int(draw.integers(-20, 20))) for scale in scales.flat]
    return replace(lstm.with_input(_PROJECTION, projection), intermediates=intermediates)


@cases("LSTM", list(REAL_FORMATS), count=len(_FEATURES))
@cases(SEQUENCE, "symmetric asymmetric uint8", count=len(_FEATURES), micro_bug=_DYNAMIC_RANGE_BUG)
@cases(SEQUENCE, "float", count=len(_FEATURES))
def real_numbers(draw: Draw, name: str, number_format: str) -> Case:
    return real_lstm(draw, name, draw.pick(*_FEATURES), number_format).case()


@cases(SEQUENCE, "float", count=2)
def plain_cells(draw: Draw, name: str, number_format: str) -> Case:
    """TFLite Micro supports only cells without the optional parts."""
    return real_lstm(draw, name, draw.pick("", "clip"), number_format).case()


@cases(SEQUENCE, "float", count=4)
def activations(draw: Draw, name: str, number_format: str) -> Case:
    activation = draw.pick("RELU", "RELU6", "RELU_N1_TO_1", "SIGN_BIT")
    lstm = real_lstm(draw, name, "projection bias", number_format)
    return lstm.with_options(fused_activation_function=activation).case()


@cases("LSTM", "float")
def no_activation(draw: Draw, name: str, number_format: str) -> Case:
    """LiteRT reads stale memory for NONE, so it runs RELU_N1_TO_1, on values too small to clamp."""
    lstm = real_lstm(draw, name, "", number_format)
    for position in _CELL_GATE:
        lstm.inputs[position].values /= 100
    plain = lstm.with_options(fused_activation_function="NONE").case()
    clamped = lstm.with_options(fused_activation_function="RELU_N1_TO_1").case()
    return plain.judged_by(Equivalent(clamped))


@cases(SEQUENCE, SIGNED_FORMATS, count=2)
def diagonal_recurrent_weights(draw: Draw, name: str, number_format: str) -> Case:
    lstm = real_lstm(draw, name, "", number_format).with_options(diagonal_recurrent_tensors=True)
    for position in _RECURRENT_WEIGHTS[:: draw.pick(1, -2)]:
        cells = len(lstm.inputs[position].values)
        lstm = lstm.with_input(position, random_weights(draw, (cells,)))
    return lstm.case()


@cases(UNIDIRECTIONAL, "float")
def twenty_inputs(draw: Draw, name: str, number_format: str) -> Case:
    lstm = real_lstm(draw, name, "", number_format)
    return replace(lstm, inputs=lstm.inputs[:20]).case()


@cases(SEQUENCE, "float int8")
def weights_at_run_time(draw: Draw, name: str, variant: str) -> Case:
    make = real_lstm if variant == "float" else integer_lstm
    lstm = make(draw, name, "peephole projection bias norm")
    return lstm.with_runtime_weights().case().judged_by(Equivalent(lstm.case()))


@cases("LSTM", "int8", count=len(_FEATURES))
@cases(SEQUENCE, "int8", count=2 * len(_FEATURES))
def integers(draw: Draw, name: str, dtype: str) -> Case:
    return integer_lstm(draw, name, draw.pick(*_FEATURES), dtype=dtype).case()


@cases(SEQUENCE, "int8", count=7)
@cases(SEQUENCE, "int16", count=7, judge=by_micro)
def scales_of_the_cell_state(draw: Draw, name: str, dtype: str) -> Case:
    features, cell_bits = draw.pick("", "clip"), draw.integer(0, 6)
    return integer_lstm(draw, name, features, cell_bits, dtype, batch=30).case()


@cases(UNIDIRECTIONAL, "int8", count=4)
def scales_without_a_tanh(draw: Draw, name: str, dtype: str) -> Case:
    """LiteRT has no tanh for these cell scales. Only its sequence LSTM takes the coarse ones."""
    bits = draw.pick(-1, -2, -15, *((7, 15) if name == SEQUENCE else ()))
    return integer_lstm(draw, name, draw.pick("", "clip", "peephole norm"), bits, batch=30).case()


@cases("LSTM", "int8", count=3)
def twelve_intermediates(draw: Draw, name: str, dtype: str) -> Case:
    return narrow_lstm(draw, draw.pick("coupled", "coupled clip", "peephole")).case()


@cases("LSTM", "int8")
def norms_from_no_variance_to_saturation(draw: Draw, name: str, dtype: str) -> Case:
    lstm = integer_lstm(draw, name, "norm", dtype=dtype, batch=100)
    lstm.intermediates[:4] = [(scale, 0) for scale in (0.5, 1.5, 1e-5, 50)]
    return lstm.case()


@cases(SEQUENCE, "int8", count=2)
def peepholes_on_ties(draw: Draw, name: str, dtype: str) -> Case:
    lstm = integer_lstm(draw, name, "peephole", dtype=dtype, batch=10)
    for position in _PEEPHOLES:
        coarse = draw.integers(-3, 4, lstm.inputs[position].values.shape).astype(np.int16)
        lstm = lstm.with_input(position, Constant(coarse, (0.2, 0)))
    return lstm.case()


@cases(BIDIRECTIONAL, SIGNED_FORMATS, count=12)
def both_directions(draw: Draw, name: str, number_format: str) -> Case:
    """An auxiliary input either has its own weights, or is the backward direction's input."""
    features = draw.pick("", "coupled peephole projection bias clip")
    auxiliary = draw.pick(None, "weighted", "backward")
    steps, parts = SequenceLayout.drawn(draw, name), _Parts.drawn(draw, features, 6)
    dtype, asymmetric = REAL_FORMATS[number_format]
    other_depth = 3 if auxiliary == "weighted" else parts.depth
    inputs: list[Any] = [
        steps.input(draw, parts.depth),
        *parts.real_parameters(dtype),
        *parts.real_parameters(dtype),
    ]
    inputs += [StateTensor((steps.batch, size)) for size in (parts.units, parts.cells)] * 2
    inputs.append(steps.input(draw, other_depth) if auxiliary else None)
    for _ in range(2):
        weights = parts.for_gates((parts.cells, other_depth), dtype)
        inputs += weights if auxiliary == "weighted" else [None] * 4
    options = parts.options(steps) | {"asymmetric_quantize_inputs": asymmetric}
    lstm = RecurrentSpec(name, inputs, [OutputSpec("float32")] * 2, options)
    if draw.pick(True, True, False, False):
        return lstm.case()
    # LiteRT overruns its state when it merges the outputs of a batch-major sequence.
    return lstm.merged() if steps.form == "batch_major" else replace(lstm.merged(), judge=None)


@cases("LSTM", "float32 uint8")
def basic_kernel(draw: Draw, name: str, dtype: str) -> Case:
    steps, depth, units = SequenceLayout.drawn(draw, name), draw.size(7), draw.size(24)
    shape = 4 * units, depth + units
    narrow: tuple[str, Any] = dtype, None
    wide = narrow
    weights, bias = random_weights(draw, shape), random_bias(draw, 4 * units)
    if dtype == "uint8":
        narrow = (dtype, (1 / 128, 128))
        wide = ("int16", (2**-11, 0))
        scale = draw.uniform(0.004, 0.01)
        weights = Constant(draw.values(shape, dtype), (scale, 121))
        bias = random_bias(draw, 4 * units, "int32", scale / 128)
    hidden, cell = (StateTensor((steps.batch, units), *each) for each in (narrow, wide))
    inputs = steps.input(draw, depth, *narrow), hidden, weights, bias, cell
    options = {"kernel_type": "BASIC", "fused_activation_function": "TANH"}
    outputs = [OutputSpec(*narrow), OutputSpec(*wide)] * 2
    return one_operator(name, *inputs, outputs=outputs, **options)


@refusals(UNIDIRECTIONAL, "which it requires|but no input weights", "float", count=3)
def optional_parts_half_given(draw: Draw, name: str, number_format: str) -> Case:
    lstm = real_lstm(draw, name, "peephole projection bias", number_format)
    return lstm.with_input(draw.pick(1, _PEEPHOLES[1], _PROJECTION), None).case()


falls_back("the weights are not constant", "UNIDIRECTIONAL_SEQUENCE_LSTM/weights_at_run_time")
# The equivalent model of this case clamps, so it agrees only on small values.
no_special_values("LSTM/no_activation/*")
