import numpy as np
import pytest

from lucilite import OperatorError
from tests.support.cases import Constant, Fed, Output, one_operator

OPTIONS = {
    "max_detections": 12,
    "max_classes_per_detection": 1,
    "num_classes": 5,
    "nms_iou_threshold": 0.3,
    "nms_score_threshold": 0.5,
    "y_scale": 10.0,
    "x_scale": 9.0,
    "h_scale": 5.1,
    "w_scale": 4.0,
}


def random_detection(rng, dtype, columns=6, **options):
    def tensor(kind, shape, scale, zero_point):
        if dtype == "float32":
            return kind(np.float32((rng.uniform(0, 255, shape) - zero_point) * scale))
        lowest = np.iinfo(dtype).min
        values = rng.integers(0, 256, shape) + lowest
        return kind(values.astype(dtype), (scale, zero_point + lowest))

    return one_operator(
        "TFLite_Detection_PostProcess",
        tensor(Fed, (1, 300, 6), 0.02, 120),
        tensor(Fed, (1, 300, columns), 1 / 255, 0),
        tensor(Constant, (300, 4), 1 / 255, 0),
        outputs=[Output("float32")] * 4,
        **OPTIONS | options,
    )


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("columns", [5, 6])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_regular_nms": True},
        {"use_regular_nms": True, "detections_per_class": 2},
        {"use_regular_nms": True, "nms_score_threshold": 2.0},
    ],
    ids=str,
)
def test_matches_litert(rng, dtype, columns, options):
    random_detection(rng, dtype, columns, **options).check(tolerance=0)


def test_several_classes_for_each_box(rng):
    random_detection(rng, "float32", max_classes_per_detection=3).check(tolerance=0)


def test_unused_places_are_zero(rng):
    case = random_detection(rng, "float32", nms_score_threshold=0.997)
    *expected, count = case.oracle()
    assert 0 < count[0] < OPTIONS["max_detections"]
    for output in expected:
        output[:, int(count[0]) :] = 0
    case.check([*expected, count], tolerance=0)


def test_int8_gives_what_the_same_values_in_uint8_give():
    signed, unsigned = (random_detection(np.random.default_rng(1), t) for t in ("int8", "uint8"))
    signed.check(unsigned.oracle(), tolerance=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 3}, "must have 3 classes, or a background too"),
        ({"nms_iou_threshold": 0.0}, r"nms_iou_threshold is 0.0; it must be in \(0, 1\]"),
        ({"max_detections": -1}, "max_detections is -1; it must be positive"),
    ],
)
def test_refusals(rng, options, message):
    with pytest.raises(OperatorError, match=message):
        random_detection(rng, "float32", **options).run()
