"""The short ways: `Interpreter.run` and `run_op`."""

import subprocess
import sys

import numpy as np
import pytest

from lucilite import Interpreter, ModelError, OperatorError, UsageError, run_op, save_model
from tests.interpreter import samples
from tests.interpreter.user_scripts import X, called


def test_run_follows_the_shapes_and_gives_arrays_of_its_own(backend):
    interpreter = Interpreter(samples.plain(), backend=backend)
    results = [interpreter.run(X.repeat(batch, 0) + n) for n, batch in enumerate([1, 2, 1, 0])]
    np.testing.assert_equal(results[:3], [[[[2, 0, 5]]], [[[3, 0, 6]] * 2], [[[4, 1, 7]]]])
    assert results[3][0].shape == (0, 3)


def test_inputs_go_by_position_by_name_or_by_their_signature_name():
    interpreter, two = Interpreter(samples.two_signatures()), 2 * X
    for outputs in (
        interpreter.run(X, two),
        interpreter.run(X, input1=two),
        interpreter.run(a=two.tolist(), b=X),
    ):
        assert outputs[0].tolist() == [[2, 8, 18]]


def test_run_leaves_the_tensors_of_invoke_alone():
    interpreter = Interpreter(samples.plain())
    interpreter.allocate_tensors()
    called(interpreter, X)
    interpreter.run(-X)
    np.testing.assert_equal([interpreter.get_tensor(i) for i in (0, 3)], [X, [[2, 0, 5]]])


def test_run_shares_state_with_invoke():
    interpreter = Interpreter(samples.accumulator())
    interpreter.run([2])
    interpreter.allocate_tensors()
    assert called(interpreter, np.float32([3])) + interpreter.run([4]) == [5, 9]


def test_new_shapes_blank_the_variable_tensors_as_a_resize_does():
    interpreter = Interpreter(samples.with_variable_tensor(batch=-1))
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, X)
    assert [interpreter.run(X.repeat(batch, 0))[0][0, 0] for batch in (1, 1, 2)] == [2, 2, 1]


def test_an_input_that_is_an_output_is_copied():
    given = np.array(2, np.float32)
    number, texts = Interpreter(samples.passthrough()).run(given, ["é", ""])
    assert not np.shares_memory(number, given)
    assert (number, texts.tolist()) == (2, ["é".encode(), b""])


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ([[1, 2]], {}, r"takes 2 inputs, \['x', 'paddings'\]; it was given 1"),
        ([[1, 2]], {"pads": [[0, 0]]}, r"no input 'pads'; the names are \['x', 'paddings'\]"),
        ([[1, 2]], {"x": [1, 2]}, "'x' is given twice"),
        ([np.ones(2), [[0, 0]]], {}, "'x' takes float32; the value is float64"),
        ([[1, 2], [[0.5, 0]]], {}, "'paddings' takes int32; the value is float64"),
        ([[1, 2], [[2**40, 0]]], {}, "1099511627776 does not fit"),
        ([[1, [2]], [[0, 0]]], {}, "'x'"),
    ],
)
def test_wrong_inputs_are_refused(inputs, named, message):
    with pytest.raises(UsageError, match=message):
        Interpreter(samples.padded_at_run_time()).run(*inputs, **named)


def test_run_op_takes_options_and_further_inputs(backend):
    x = np.arange(4, dtype=np.int16).reshape(1, 4, 1, 1)
    moved = run_op("DEPTH_TO_SPACE", x, block_size=2, data_format="NCHW", backend=backend)
    assert (moved.dtype, moved.tolist()) == (np.int16, [[[[0, 1], [2, 3]]]])
    mirrored = run_op("MIRROR_PAD", X[0], [[1, 2]], mode="REFLECT", backend=backend)
    assert mirrored.tolist() == [-2, 1, -2, 3, -2, 1]


def test_run_op_infers_the_number_and_types_of_outputs():
    values, indices = run_op("TOPK_V2", X[0], np.int32(2))
    assert (values.tolist(), indices.tolist(), indices.dtype) == ([3, 1], [2, 0], np.int32)
    assert run_op("LESS", X[0], 1).tolist() == [False, True, False]
    assert run_op("CAST", X, output_dtype="int8").dtype == np.int8


@pytest.mark.parametrize(
    ("name", "number", "expected"),
    [
        ("REDUCE_MAX", 1, [3]),
        ("SUM", 1, [2]),
        ("EXPAND_DIMS", 0, [[[1, -2, 3]]]),
        ("GATHER", 0, [1, -2, 3]),
        ("MUL", 2, [[2, -4, 6]]),
    ],
)
def test_run_op_reads_a_python_int_as_the_operator_needs(name, number, expected):
    assert run_op(name, X, number).tolist() == expected


def test_run_op_keeps_a_python_float_a_float():
    assert run_op("FILL", [2], 1.0).dtype == np.float32
    assert run_op("SELECT_V2", X > 0, X, 0).tolist() == [[1, 0, 3]]
    assert run_op("ADD", np.int64([1]), 2).dtype == np.int64


def test_run_op_takes_quantization(backend):
    x, given = np.int8([10, 20]), {"quantization": (0.5, 10), "backend": backend}
    assert run_op("PAD", x, [[1, 0]], **given).tolist() == [10, 10, 20]
    assert run_op("ADD", x, x, **given, output_quantization=(1, 0)).tolist() == [0, 10]
    assert run_op("DEQUANTIZE", x, **given).tolist() == [0, 5]


def test_run_op_names_what_is_wrong():
    with pytest.raises(OperatorError, match="no kernel for 'PADDING'"):
        run_op("PADDING", X)
    with pytest.raises(ModelError, match=r"blocksize.*block_size"):
        run_op("DEPTH_TO_SPACE", X, blocksize=2)
    with pytest.raises(OperatorError, match="it has 1 inputs; it takes"):
        run_op("PAD", X)


def test_without_llvmlite_models_run_on_the_reference_backend():
    script = """if True:
        import sys
        sys.modules["llvmlite"] = None
        from lucilite import Interpreter, ModelBuilder
        builder = ModelBuilder()
        model = builder.build(builder.op("NEG", builder.input([1])))
        print(Interpreter(model).backend, Interpreter(model).run([2])[0])
        Interpreter(model, backend="cpu")
    """
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert child.stdout == "reference [-2.]\n"
    assert "llvmlite==0.50.*" in child.stderr


def test_a_path_may_be_bytes_as_in_litert(tmp_path):
    save_model(samples.plain(), tmp_path / "m.tflite")
    for source in (bytes(tmp_path / "m.tflite"), (tmp_path / "m.tflite").read_bytes()):
        assert Interpreter(source, backend="reference").run(X)[0].tolist() == [[2, 0, 5]]


def test_a_size_for_a_shape_and_a_function_for_an_observer_are_refused():
    with pytest.raises(UsageError, match="a list of sizes, not 4"):
        Interpreter(samples.plain()).resize_tensor_input(0, 4)
    with pytest.raises(TypeError, match="not an instance"):
        Interpreter(samples.plain(), observers=[print])
