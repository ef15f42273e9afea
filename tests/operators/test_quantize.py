import numpy as np
import pytest

from tests.support.cases import Fed, Output, one_operator, random_input, random_output

QUANTIZED = ["int8", "uint8", "int16"]


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_quantize(rng, dtype):
    x = random_input(rng, (7, 143), "float32")
    one_operator("QUANTIZE", x, outputs=random_output(rng, dtype)).check()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("scale", [1.0, 0.25, 0.1])
def test_quantize_on_and_beside_ties(dtype, scale):
    ties = (np.arange(-300, 300, dtype=np.float32) + 0.5) * np.float32(scale)
    x = np.stack([np.nextafter(ties, np.float32(-1e9)), ties, np.nextafter(ties, np.float32(1e9))])
    one_operator("QUANTIZE", Fed(x), outputs=Output(dtype, (scale, 5))).check()


def test_quantize_saturates_what_litert_leaves_undefined():
    x = Fed(np.float32([np.inf, 1e30, -np.inf, np.nan]))
    one_operator("QUANTIZE", x, outputs=Output("int8", (1, 3))).check(
        [np.int8([127, 127, -128, -128])]
    )


@pytest.mark.parametrize("source", ["int8", "uint8"])
@pytest.mark.parametrize("target", QUANTIZED)
@pytest.mark.parametrize("scale", [0.25, 1.0, 4.0, 1.7])
def test_requantize(source, target, scale):
    x = Fed(np.arange(256).astype(source), (1, 7))
    one_operator("QUANTIZE", x, outputs=Output(target, (scale, 0))).check()


@pytest.mark.parametrize("dtype", [*QUANTIZED, "float16"])
def test_dequantize(rng, dtype):
    x = random_input(rng, (5, 61), dtype)
    one_operator("DEQUANTIZE", x, outputs=Output("float32")).check(tolerance=0)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_per_channel(rng, axis):
    shape = (3, 4, 19)
    quantization = rng.uniform(0.02, 0.1, shape[axis]), rng.integers(-9, 9, shape[axis]), axis
    x = Fed(random_input(rng, shape, "int8").values, quantization)
    one_operator("DEQUANTIZE", x, outputs=Output("float32")).check(tolerance=0)
    x, output = random_input(rng, shape, "float32"), Output("int8", quantization, shape)
    one_operator("QUANTIZE", x, outputs=output).check()
