"""What it means for two results to match."""

import numpy as np

# Float sums round differently in another order or with fused multiply-adds, and that error follows
# the size of the terms, not of the one result. So the bound is a share of the tensor's largest
# finite value: about 100 float32 roundings for one operator, and ten times that for a whole model.
OPERATOR_TOLERANCE = 1e-5
MODEL_TOLERANCE = 1e-4


def assert_matches(actual, expected, tolerance=OPERATOR_TOLERANCE):
    """Integers must be identical, and floats within tolerance; a tolerance of 0 compares bits."""
    assert actual.shape == expected.shape
    if expected.dtype.kind in "OS":
        assert actual.tolist() == expected.tolist()
        return
    assert actual.dtype == expected.dtype
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
    elif tolerance == 0:
        assert actual.tobytes() == expected.tobytes()
    else:
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        actual, expected = actual.astype(wide), expected.astype(wide)
        magnitudes = np.abs(expected)
        # Clamps turn infinities into the largest float, which says nothing about the scale.
        scale = magnitudes[magnitudes < 1e38].max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
