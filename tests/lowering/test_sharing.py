"""Copies that the planner saves by giving two tensors the same bytes."""

import numpy as np

from tests.lowering.checks import check, compiled, floats, graph, kinds_of, several


def split_and_join(builder, x):
    parts = several(builder, "SPLIT", [1, builder.op("NEG", x)], ["float32"] * 3, num_splits=3)
    joined = builder.op(
        "CONCATENATION", builder.op("EXP", parts[2]), builder.op("ABS", parts[0]), axis=1
    )
    return builder.op("CONCATENATION", builder.op("TANH", parts[1]), joined, axis=1)


def test_runs_are_cut_out_and_joined_without_a_copy(rng):
    x = floats(rng, 1, 21)
    check(split_and_join, x)
    assert "Copy" not in kinds_of(graph(split_and_join, x))


def test_strided_parts_are_copied(rng):
    check(split_and_join, floats(rng, 2, 21))


def test_a_tensor_can_be_joined_in_several_places(rng):
    def join(builder, x):
        y = builder.op("NEG", x)
        head = builder.op("SLICE", y, [1], [2])
        return builder.op("CONCATENATION", y, x, y), builder.op("CONCATENATION", head, y), y

    check(join, floats(rng, 5), tolerance=0)


def test_an_output_does_not_follow_its_input():
    def cut(builder, x):
        return builder.op("RESHAPE", builder.op("SLICE", x, [1], [2]), [2, 1])

    x = np.float32([1, 2, 3])
    interpreter = compiled(graph(cut, x))
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    interpreter.set_tensor(0, -x)
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist() == [
        [2],
        [3],
    ]
