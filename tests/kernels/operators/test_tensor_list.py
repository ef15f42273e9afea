"""Tensor lists in loops, as Keras's recurrent layers use them. tests/converter has real ones."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import lucilite
from lucilite import Interpreter, Kernel, LimitError, Limits, Observer, OperatorError
from lucilite.interpreter.core.subgraph_runner import SubgraphRunner
from lucilite.kernels.primitives import Loop, Scatter, flattened
from lucilite.models.format.custom_options import read_custom_options
from lucilite.tools import cli
from lucilite.tools.conformance.generation.lists import ListBuilder
from tests.support.oracle import litert
from tests.support.plans import planned

# As TensorFlow 2.22 wrote them.
STACK_OPTIONS = (
    b"\x0fTensorListStack\x00\x8e\x12\x0fTensorListStack\x1a\x00\x1a\x00*\x13\n\relement_dtype"
    b"\x12\x020\x01*\x12\n\x0cnum_elements\x12\x02\x18\x012N\n2functional/lstm/TensorArrayV2Stack"
    b"/TensorListStack\x12\x18__inference_function_553\x00\x02\xa1\x91\x14\x14\x04(\x01"
)


def running_sum(body, step, items, total, x):
    total = body.op("ADD", total, body.op("GATHER", x, step))
    return body.list_op("SetItem", items, step, total), total


def scan(step=running_sum, element_shape=(-1, 3), skipped=0):
    """Takes x[steps, batch, 3], and gives the negated list that `step` fills."""
    main, condition, body = ListBuilder(), ListBuilder(), ListBuilder()
    carried = [([], "int32"), ([], "int32"), ([], "variant"), ([-1, 3],), ([-1, -1, 3],)]
    at, end, *_ = (condition.input(*each) for each in carried)
    test = main.add_subgraph(condition.build(condition.op("LESS", at, end, dtype="bool")))
    at, end, items, total, x = (body.input(*each) for each in carried)
    results = body.op("ADD", at, 1), end, *step(body, at, items, total, x), x
    options = {"cond_subgraph_index": test, "body_subgraph_index": 2}
    main.add_subgraph(body.build(*results))

    x = main.input([-1, -1, 3])
    shape = main.op("SHAPE", x, dtype="int32", out_type="INT32")
    steps, state_shape = main.op("GATHER", shape, 0), main.op("GATHER", shape, [1, 2])
    items = main.list_op("Reserve", element_shape, steps)
    state = main.op("FILL", state_shape, 0.0, dtype="float32")
    outputs = [main.tensor(*each) for each in carried]
    end = main.op("SUB", steps, skipped)
    main.add_operator("WHILE", [0, end, items, state, x], outputs, **options)
    return main.build(main.op("NEG", main.list_op("Stack", outputs[2], element_shape)))


def sequence(rng, steps=5, batch=2):
    return rng.integers(-9, 10, (steps, batch, 3)).astype(np.float32)


def assert_sums(interpreter, x):
    np.testing.assert_array_equal(interpreter.run(x)[0], -x.cumsum(0), strict=True)


def with_options(model, name, content):
    def changed(graph):
        operators = (
            replace(x, custom_options=content) if x.name == name else x for x in graph.operators
        )
        return replace(graph, operators=tuple(operators))

    return replace(model, subgraphs=tuple(map(changed, model.subgraphs)))


@pytest.mark.parametrize("element_shape", [(-1, 3), (-1, -1), -1], ids=str)
def test_a_loop_fills_a_list_at_any_size(element_shape, backend, rng):
    interpreter = Interpreter(scan(element_shape=element_shape), backend=backend)
    for steps, batch in (1, 1), (5, 2), (3, 0), (5, 2):
        assert_sums(interpreter, sequence(rng, steps, batch))


@pytest.mark.parametrize("element_shape", [(2, 3), (-1, 3)], ids=str)
@pytest.mark.parametrize("skipped", [2, 5])
def test_items_that_are_not_set_are_zeros_on_every_call(element_shape, skipped, backend, rng):
    interpreter = Interpreter(scan(running_sum, element_shape, skipped), backend=backend)
    for x in sequence(rng), sequence(rng):
        expected = -x.cumsum(0)
        expected[5 - skipped :] = 0
        np.testing.assert_array_equal(interpreter.run(x)[0], expected, strict=True)


def sum_from_the_list(body, step, items, total, x):
    """Reads the list before and after it writes it, and writes it twice."""
    earlier = body.op("MAXIMUM", body.op("SUB", step, 1), 0)
    before = body.list_op("GetItem", items, earlier, -1)
    items = body.list_op("SetItem", items, step, body.op("GATHER", x, step))
    total = body.op("ADD", before, body.list_op("GetItem", items, step, -1))
    return body.list_op("SetItem", items, step, total), total


def old_list_read_later(body, step, items, total, x):
    """The old list's item is still 0."""
    written = body.list_op("SetItem", items, step, body.op("GATHER", x, step))
    total = body.op("ADD", total, body.list_op("GetItem", written, step, -1))
    same_step = body.op("MINIMUM", step, body.list_op("Length", written))
    total = body.op("ADD", total, body.list_op("GetItem", items, same_step, -1))
    return body.list_op("SetItem", written, step, total), total


@pytest.mark.parametrize("step", [sum_from_the_list, old_list_read_later])
def test_a_body_can_read_the_list_that_it_writes(step, backend, rng):
    assert_sums(Interpreter(scan(step, (2, 3)), backend=backend), sequence(rng))


@pytest.mark.parametrize(
    ("step", "element_shape"), [(running_sum, (-1, 3)), (sum_from_the_list, (2, 3))]
)
def test_generated_code_does_it_all_and_never_copies_the_list_in_the_loop(step, element_shape):
    pytest.importorskip("llvmlite")
    interpreter = Interpreter(scan(step, element_shape), backend="cpu")
    interpreter.resize_tensor_input(0, [50, 2, 3])
    assert {each.backend for each in interpreter.get_plan()} == {"folded", "cpu"}
    _, primitives = planned(interpreter)
    (loop,) = (each for each in primitives if isinstance(each, Loop))
    whole = [x for x in flattened(loop.body) if hasattr(x, "target") and x.target.size >= 300]
    assert {type(each) for each in whole} == {Scatter}
    assert all(x.size < 300 for each in primitives for x in each.reads if x.value is not None)


def test_a_loop_on_numpy_keeps_its_list_and_its_input_in_place(backend, monkeypatch, rng):
    iterate, carried, written = SubgraphRunner._iterate, [], []

    class Writes(Observer):
        def after(self, event):
            if event.name == "FlexTensorListSetItem":
                assert np.shares_memory(event.inputs[0], event.outputs[0])
                written.append(event.outputs[0].copy())

    def recording(runner, frame, arrays):
        carried.append([a is b for a, b in zip(arrays, frame.inputs.values(), strict=True)])
        return iterate(runner, frame, arrays)

    monkeypatch.setattr(SubgraphRunner, "_iterate", recording)
    assert_sums(Interpreter(scan(), backend=backend, observers=[Writes()]), x := sequence(rng))
    assert [(each[2], each[4]) for each in carried] == [(False, False)] + [(True, True)] * 4
    np.testing.assert_array_equal(written[-1], x.cumsum(0))


def test_a_list_of_one_repeated_value_keeps_it(backend):
    builder = ListBuilder()
    items = builder.list_op("FromTensor", builder.op("FILL", [3], 7.0, dtype="float32"), -1)
    items = builder.list_op("SetItem", items, 1, builder.input([]))
    model = builder.build(builder.list_op("Stack", items, -1))
    assert Interpreter(model, backend=backend).run(np.float32(2))[0].tolist() == [7, 2, 7]


def test_a_step_past_the_end_is_refused(backend, rng):
    def one_ahead(body, step, items, total, x):
        return body.list_op("SetItem", items, body.op("ADD", step, 1), total), total

    with pytest.raises(OperatorError, match="index 5 is out of range for a list of length 5"):
        Interpreter(scan(one_ahead), backend=backend).run(sequence(rng))


@pytest.mark.parametrize("element_shape", [[1000], [-1]])
def test_a_long_list_meets_the_memory_limit(element_shape, backend):
    builder = ListBuilder()
    items = builder.list_op("Reserve", element_shape, builder.input([], "int32"))
    items = builder.list_op("SetItem", items, 0, builder.input([1000]))
    model, limits = builder.build(builder.list_op("Stack", items, -1)), Limits(memory=2**20)
    interpreter, item = Interpreter(model, backend=backend, limits=limits), np.ones(1000, "float32")
    assert interpreter.run(np.int32(2), item)[0].sum(1).tolist() == [1000, 0]
    for count in 2000, 2**31 - 1:
        with pytest.raises(LimitError, match="exceeds the limit"):
            interpreter.run(np.int32(count), item)


def stacked(builder, items, **options):
    return builder.list_op("Stack", items, -1, **options)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda b, items: b.op("NEG", items), "is a tensor list, which it does not take"),
        (lambda b, items: stacked(b, b.constant([1.0])), "is float32; accepted: variant"),
        (lambda b, items: stacked(b, b.input([], "variant")), "not a list that one of the model"),
        (lambda b, items: stacked(b, items, element_dtype="int32"), "element_dtype is int32"),
        (lambda b, items: stacked(b, items, element_dtype="variant"), "cannot hold items of type"),
        (lambda b, items: b.list_op("SetItem", items, 0, [1, 2]), "element_dtype is float32"),
        (lambda b, items: b.list_op("GetItem", items, [0, 1], -1), "exactly one element"),
        (lambda b, items: b.list_op("GetItem", items, 0, [3]), r"shape \[2\], not \[3\]"),
        (lambda b, items: b.list_op("PopBack", items, -1), "no kernel for FlexTensorListPopBack"),
    ],
)
def test_a_wrong_use_of_a_list_is_named(use, message):
    builder = ListBuilder()
    model = builder.build(use(builder, builder.list_op("Reserve", [2], 3)))
    with pytest.raises(OperatorError, match=message):
        Interpreter(model, backend="reference").allocate_tensors()


def test_a_node_def_is_read_or_refused():
    assert read_custom_options(STACK_OPTIONS) == {"element_dtype": "float32", "num_elements": 1}
    builder = ListBuilder()
    model = builder.build(stacked(builder, builder.list_op("Reserve", [2], 1)))
    assert Interpreter(with_options(model, "FlexTensorListStack", STACK_OPTIONS)).run()[0].size == 2
    for damaged in b"", STACK_OPTIONS[:-9], STACK_OPTIONS.replace(b"*\x13", b"*\x7f"):
        with pytest.raises(OperatorError, match="do not hold a valid TensorFlow NodeDef"):
            Interpreter(with_options(model, "FlexTensorListStack", damaged)).run()


def test_a_users_own_list_kernels_still_get_objects():
    class Reserve(Kernel):
        def execute(self, shape, count):
            return np.array({"count": int(count)})

    class Length(Kernel):
        def execute(self, items):
            return np.int32(items.item()["count"])

    builder = ListBuilder()
    model = builder.build(builder.list_op("Length", builder.list_op("Reserve", -1, 4)))
    kernels = {"FlexTensorListReserve": Reserve, "FlexTensorListLength": Length}
    assert Interpreter(model, kernels=kernels).run() == [4]


def test_an_interpreter_is_pickled_with_its_lists(rng):
    interpreter, x = Interpreter(scan(), experimental_preserve_all_tensors=True), sequence(rng)
    interpreter.resize_tensor_input(0, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    copy = pickle.loads(pickle.dumps(interpreter))
    *_, last = (each for each in copy.get_tensor_details() if each["dtype"] is np.object_)
    assert not last["shape"].size
    np.testing.assert_array_equal(copy.get_tensor(last["index"]), x.cumsum(0))
    assert_sums(copy, sequence(rng, 3, 1))


def test_the_commands_take_a_model_with_lists(tmp_path, capsys, rng):
    lucilite.save_model(scan(), path := tmp_path / "lists.tflite")
    fixed = tmp_path / "fixed.tflite"
    assert cli.main(["edit", str(path), "--shape", "5,2,3", "-o", str(fixed)]) == 0
    tensors = (x for graph in lucilite.load_model(fixed).subgraphs for x in graph.tensors)
    assert {x.shape for x in tensors if str(x.type) == "variant"} == {()}
    assert_sums(Interpreter(fixed), sequence(rng))
    assert cli.main(["inspect", str(fixed)]) == 0
    assert "lucilite refuses nothing\nLiteRT would refuse:\n  Flex" in capsys.readouterr().out


def test_validate_says_what_litert_could_not_check(rng):
    report = lucilite.validate(scan(), [sequence(rng)], [sequence(rng, 4, 1)], oracle=litert)
    assert not report.agrees
    assert report.first_mismatch is None
    left_out = [x for x in report.operators if x.status == "not compared"]
    assert [x.name for x in left_out] == ["FlexTensorListReserve", "WHILE", "FlexTensorListStack"]
    assert all("no tensor lists" in x.reason for x in left_out)
    assert [x.status for x in report.outputs] == ["not compared"]


def test_a_reproducer_makes_its_own_lists(tmp_path, rng):
    model, x = scan(), sequence(rng)
    stacked = model.subgraphs[0].operators[-1].inputs[0]
    np.savez(dump := tmp_path / "dump.npz", **{"0": x, str(stacked): x.cumsum(0) + 1})
    report = lucilite.validate(model, against=dump, reproducer=tmp_path / "fault")
    assert report.first_mismatch.name == "FlexTensorListStack"
    inputs = map(np.load, sorted(tmp_path.glob("fault/input_*")))
    (result,) = Interpreter(tmp_path / "fault/model.tflite").run(*inputs)
    np.testing.assert_array_equal(result, x.cumsum(0))


def test_validate_can_run_an_operator_that_does_not_state_the_type_of_its_list(rng):
    builder = ListBuilder()
    items = builder.list_op("FromTensor", builder.input([5, 2, 3]), -1)
    model = builder.build(builder.list_op("Length", items))
    report = lucilite.validate(model, [sequence(rng)], oracle=litert)
    assert all("no tensor lists" in each.reason for each in report.operators)
