"""Operands in each number format, for operators that sum inputs times weights."""

import math
from dataclasses import dataclass

import numpy as np

from tests.support.cases import Constant, Fed, Output, random_input, random_output, random_values

ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
TIE_FACTORS = [2.0, 0.5, 2.0**-3, 2.0**-23, 1.37 * 2.0**-23]
_LARGEST_WEIGHT = {"int2": 2, "int4": 8, "int8": 128, "uint8": 128, "int16": 32768}


@dataclass(frozen=True)
class Numbers:
    """The types of an operator's input, weights and bias."""

    x: str
    weights: str
    bias: str

    def __str__(self):
        return f"{self.x}-{self.weights}-{self.bias}"

    @property
    def is_hybrid(self):
        return self.x == "float32" != self.weights

    @property
    def options(self):
        return {"quantized_bias_type": self.bias} if self.x == "int16" else {}

    def random_input(self, rng, shape):
        return random_input(rng, shape, self.x)

    def random_output(self, rng):
        return random_output(rng, self.x, 1e-3 if self.x == "int16" else 0.1)

    def random_weights(self, rng, shape, axis=0, per_channel=None, kind=Constant):
        values = random_values(rng, shape, self.weights)
        if self.weights == "float32":
            # As in a trained layer, the sums stay about as large as the inputs.
            return kind(values / (3 * math.sqrt(values.size / shape[axis])))
        if self.is_hybrid and self.weights in ("int8", "uint8"):
            signed = values.view(np.int8)
            signed[signed == -128] = -127  # Converters never write it, and LiteRT misreads it.
        if per_channel is None:
            per_channel = self.weights != "uint8" and rng.random() < 0.6
        scales = rng.uniform(0.25, 0.5, shape[axis] if per_channel else 1)
        zero_point = int(rng.integers(100, 156)) if self.x == "uint8" else 0
        return kind(
            values, (scales / _LARGEST_WEIGHT[self.weights], zero_point, axis), self.weights
        )

    def random_bias(self, rng, x: Fed, weights: Fed, axis=0):
        real = random_values(rng, weights.values.shape[axis], "float32")
        if self.bias == "float32":
            return Constant(real)
        scales = weights.quantization[0] * x.quantization[0]
        return Constant((real / 4 / scales).astype(self.bias), (scales, 0))

    def sums_near_ties(self, factor, x_shape, weights_shape):
        """Input, weights, bias and output. Each bias sits on a tie, and 256 inputs walk across."""
        middle = 128 if self.x == "uint8" else 0
        x = (np.arange(-128, 128) + middle).astype(self.x).reshape(x_shape)
        bias = np.round((np.arange(-20, 20) + 0.5) / factor).astype(self.bias)
        weights = np.ones(len(bias), self.weights).reshape(weights_shape)
        constants = Constant(weights, (1, 0)), Constant(bias, (1, 0))
        return Fed(x, (1, middle)), *constants, Output(self.x, (1 / factor, middle))


FLOAT = Numbers("float32", "float32", "float32")
INT8 = Numbers("int8", "int8", "int32")
UINT8 = Numbers("uint8", "uint8", "int32")
INT16 = Numbers("int16", "int8", "int64")
INT16_NARROW = Numbers("int16", "int8", "int32")
HYBRID = Numbers("float32", "int8", "float32")
INT8_BY_INT4 = Numbers("int8", "int4", "int32")
INT16_BY_INT4 = Numbers("int16", "int4", "int64")
HYBRID_INT4 = Numbers("float32", "int4", "float32")
