import numpy as np

from lucilite.tools.conformance.cases.warping import version_2
from tests.support.cases import Case, Input, assert_refused

# A quarter turn, and then a shift by (3, 1).
TURN = np.float32([[[0, -1, 0, 3], [1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]]])


def check(expected, name, *inputs, **options):
    operands = (Input(np.float32(x)) for x in inputs)
    Case.of(version_2(name, *operands, **options)).check([np.float32(expected)])


def test_a_crop_follows_the_line_between_two_landmarks():
    landmarks = [[[3, 1, 0], [3, 3, 0], [0, 2, 0]]]
    ends = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [0, 1, 2]}
    size = {"output_width": 2, "output_height": 3, "scale_x": 1.0, "scale_y": 1.0}
    check(TURN, "Landmarks2TransformMatrix", landmarks, **ends, **size)


def test_landmarks_keep_their_depth():
    check([[[1, 2, 7]]], "TransformLandmarks", [[[1, 2, 7]]], TURN)


def test_a_crop_has_zeros_outside_the_image():
    image = np.arange(1, 10).reshape(1, 3, 3, 1)
    crop = np.reshape([[6, 9, 0], [5, 8, 0]], (1, 2, 3, 1))
    check(crop, "TransformTensorBilinear", image, TURN, output_height=2, output_width=3)


def test_version_1_is_refused():
    assert_refused("its version is 1; accepted: 2", "TransformLandmarks", TURN[..., :2], TURN)
