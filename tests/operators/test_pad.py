import numpy as np
import pytest

from lucilite import Interpreter, ModelBuilder, OperatorError, run_op
from lucilite.kernels.type_groups import FIXED_WIDTH
from tests.support.cases import (
    Case,
    Constant,
    Fed,
    Output,
    one_operator,
    random_input,
    random_shape,
    random_values,
)

LITERT_TYPES = ["float32", "int8", "uint8", "int16", "int32", "int64", "float16", "bool"]
MODES = ["REFLECT", "SYMMETRIC"]


def long_last_axes(rng, rank):
    """Small leading axes, and two last ones that may each need several vectors."""
    return (*random_shape(rng, rank, 4), *rng.choice([1, 2, 3, 7, 33, 150], 2).tolist())[2:]


def random_paddings(rng, shape, most):
    pairs = [rng.integers(0, most(size) + 1, 2) * (rng.random() < 0.7) for size in shape]
    return np.array(pairs, np.int32).reshape(-1, 2)


def pad_by_index(x, paddings, mode, fill=0):
    """The definition, one element at a time."""
    out = np.full(
        [size + sum(pair) for size, pair in zip(x.shape, paddings, strict=True)], fill, x.dtype
    )
    repeat = mode == "SYMMETRIC"
    for position in np.ndindex(out.shape):
        source = [at - before for at, (before, _) in zip(position, paddings, strict=True)]
        if mode in MODES:
            source = [
                -at - repeat if at < 0 else 2 * size - 2 + repeat - at if at >= size else at
                for at, size in zip(source, x.shape, strict=True)
            ]
        if all(0 <= at < size for at, size in zip(source, x.shape, strict=True)):
            out[position] = x[tuple(source)]
    return out


@pytest.mark.parametrize("name", ["PAD", "PADV2"])
@pytest.mark.parametrize("dtype", LITERT_TYPES)
@pytest.mark.parametrize("rank", range(1, 6))
def test_pad_matches_litert(rng, name, dtype, rank):
    x = random_input(rng, long_last_axes(rng, rank), dtype)
    paddings = random_paddings(rng, x.values.shape, lambda size: 5)
    fill = [Constant(random_values(rng, (), dtype), x.quantization)] if name == "PADV2" else []
    one_operator(name, x, paddings, *fill).check(tolerance=0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int64"])
@pytest.mark.parametrize("rank", range(1, 7))
def test_mirror_pad_matches_litert(rng, mode, dtype, rank):
    x = random_input(
        rng, long_last_axes(rng, rank) if rank < 5 else random_shape(rng, rank, 3), dtype
    )
    paddings = random_paddings(rng, x.values.shape, lambda size: size - (mode == "REFLECT"))
    one_operator("MIRROR_PAD", x, paddings, mode=mode).check(tolerance=0)


@pytest.mark.parametrize("element_type", FIXED_WIDTH, ids=str)
def test_every_fixed_width_type_follows_the_definition(rng, element_type):
    x = Fed(random_values(rng, (2, 3, 9, 2), element_type), dtype=element_type)
    fill = Constant(random_values(rng, (), element_type), dtype=element_type)
    paddings = [[1, 0], [2, 1], [0, 4], [1, 1]]
    expected = pad_by_index(x.values, paddings, "CONSTANT", fill.values)
    one_operator("PADV2", x, paddings, fill).check([expected], tolerance=0)
    for mode in MODES:
        expected = pad_by_index(x.values, paddings, mode)
        one_operator("MIRROR_PAD", x, paddings, mode=mode).check([expected], tolerance=0)


@pytest.mark.parametrize("dtype", ["int32", "int64", "int8", "int16"])
def test_every_type_of_paddings_gives_the_same(dtype):
    x = Fed(np.ones((1, 1, 1, 2), np.float32))
    paddings = np.array([[0, 0], [1, 1], [1, 1], [0, 0]])
    expected = one_operator("PAD", x, paddings.astype(np.int32)).oracle()
    assert expected[0].shape == (1, 3, 3, 2)
    one_operator("PAD", x, paddings.astype(dtype)).check(expected)


def test_the_fill_is_the_zero_point(backend):
    out = run_op("PAD", np.int8([1]), [[1, 1]], quantization=(0.5, -128), backend=backend)
    assert out.tolist() == [-128, 1, -128]


def test_the_fill_is_the_outputs_zero_point_and_zero_for_int32():
    one_operator(
        "PAD", Fed(np.int8([1]), (1, 5)), [[1, 1]], outputs=Output("int8", (2, -7))
    ).check()
    one_operator("PAD", Fed(np.int32([1]), (1, 5)), [[1, 1]]).check()


def test_a_fill_of_negative_zero_keeps_its_sign():
    one_operator("PADV2", Fed(np.float32([1])), [[1, 1]], np.float32(-0.0)).check(tolerance=0)


@pytest.mark.parametrize("rank", [6, 9])
def test_ranks_beyond_litert(rank):
    x = np.float32([1, 2]).reshape((1,) * (rank - 1) + (2,))
    expected = np.float32([0, 1, 2, 0, 0]).reshape((1,) * (rank - 1) + (5,))
    one_operator("PAD", Fed(x), [[0, 0]] * (rank - 1) + [[1, 2]]).check([expected])


def test_a_scalar_is_copied():
    x, paddings = Fed(np.array(3, np.float32)), np.zeros((0, 2), np.int32)
    one_operator("PAD", x, paddings).check([x.values])
    one_operator("MIRROR_PAD", x, paddings, mode="REFLECT").check([x.values])


@pytest.mark.parametrize("paddings", [[[1, 2], [0, 1]], [[0, 0], [1, 1]]])
def test_an_empty_tensor_pads_to_all_fill(paddings):
    one_operator("PAD", Fed(np.zeros((0, 3), np.int8), (1, 4)), paddings).check()


@pytest.mark.parametrize("mode", MODES)
def test_an_empty_tensor_mirrors_along_its_other_axes(mode):
    case = one_operator(
        "MIRROR_PAD", Fed(np.zeros((0, 3), np.float32)), [[0, 0], [1, 2]], mode=mode
    )
    case.check([np.zeros((0, 6), np.float32)])


def test_paddings_and_fill_given_at_run_time(rng):
    x, paddings = random_input(rng, (3, 4), "float32"), Fed(np.int32([[1, 2], [0, 3]]))
    one_operator("PADV2", x, paddings, Fed(np.float32([7]))).check()
    one_operator("PADV2", x, paddings.values, Fed(np.float32([7]))).check()
    one_operator("MIRROR_PAD", x, paddings, mode="REFLECT").check()


def test_paddings_from_an_earlier_operator_settle_the_shape_at_invoke(rng):
    builder = ModelBuilder()
    x, flat = builder.input([2, 3]), builder.input([4], "int32")
    padded = builder.op("PAD", x, builder.op("RESHAPE", flat, [2, 2]))
    model = builder.build(builder.op("RELU", padded))
    for paddings in ([1, 0, 2, 2], [0, 0, 0, 5]):
        Case(model, [random_values(rng, (2, 3), "float32"), np.int32(paddings)]).check()


def test_negative_paddings_suggest_a_slice():
    with pytest.raises(OperatorError, match=r"\[\[-1, 1\]\] are negative.*slice"):
        run_op("PAD", np.ones(3, np.float32), [[-1, 1]])


@pytest.mark.parametrize(
    ("dtype", "quantization"), [("uint8", (0.5, 3)), ("int8", (0.25, 3)), ("int8", (0.5, 4))]
)
def test_a_fill_unlike_the_output_is_refused_before_anything_runs(dtype, quantization):
    builder = ModelBuilder()
    x, paddings = builder.input([2], "int8", (0.5, 3)), builder.input([1, 2], "int32")
    fill = builder.constant(1, dtype, quantization, name="the_fill")
    model = builder.build(builder.op("PADV2", builder.op("PAD", x, paddings), paddings, fill))
    with pytest.raises(OperatorError, match="fill value 'the_fill'"):
        Interpreter(model_content=model).allocate_tensors()


@pytest.mark.parametrize(("mode", "most"), [("REFLECT", 1), ("SYMMETRIC", 2)])
def test_mirroring_reaches_no_further_than_the_input(mode, most):
    x = np.float32([[1, 2], [3, 4]])
    one_operator("MIRROR_PAD", Fed(x), [[most, most]] * 2, mode=mode).check()
    with pytest.raises(OperatorError, match=f"{mode} can pad axis 0, of size 2, by at most {most}"):
        run_op("MIRROR_PAD", x, [[most + 1, most + 1]] * 2, mode=mode)


def test_paddings_for_another_rank_are_refused_with_the_shapes():
    with pytest.raises(OperatorError, match=r"operator 0 PAD.*float32\[5\].*int32\[4, 2\]"):
        run_op("PAD", np.ones(5, np.float32), [[0, 0], [1, 1], [1, 1], [0, 0]])


@pytest.mark.parametrize("name", ["PAD", "PADV2", "MIRROR_PAD"])
def test_an_output_of_another_type_is_refused(name):
    case = one_operator(name, Fed(np.ones(3, np.float32)), [[1, 1]], outputs=Output("int32"))
    with pytest.raises(OperatorError, match="is int32; its type must be float32"):
        case.run()
