"""Opening the device, what travels to it, and what stays on the CPU."""

import multiprocessing
import pickle
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from lucilite import DeviceError, DeviceWarning, Interpreter, ModelBuilder
from lucilite.compiler.gpu import device as devices
from tests.compiler.gpu.support import needs_device
from tests.support.cases import BACKENDS, Case, Input, one_operator
from tests.support.matching import assert_matches

X = np.linspace(-2, 2, 24, dtype=np.float32).reshape(4, 6)


def chain(*middle):
    """A product, then the given operators, then another product."""
    builder, weights = ModelBuilder(), np.eye(6, dtype=np.float32) + 0.25
    x = builder.op("FULLY_CONNECTED", builder.input(X.shape), weights)
    for name, *constants in middle:
        x = builder.op(name, x, *constants)
    return Case(builder.build(builder.op("FULLY_CONNECTED", x, weights)), [X])


@pytest.fixture
def adapters(monkeypatch):
    """Fake adapters, from (name, type, interface)."""
    monkeypatch.setattr(devices, "open_device", devices.open_device.__wrapped__)
    monkeypatch.delenv("LUCILITE_ADAPTER", raising=False)

    def install(*described):
        found = [
            SimpleNamespace(
                info=dict(zip(("device", "adapter_type", "backend_type"), each, strict=True)),
                limits=Counter(),
                request_device_sync=object,
            )
            for each in described
        ]
        gpu = SimpleNamespace(enumerate_adapters_sync=lambda: found)
        monkeypatch.setitem(sys.modules, "wgpu", SimpleNamespace(gpu=gpu))

    return install


def opened():
    return Interpreter(chain().model, backend="gpu")


def test_without_wgpu_the_error_names_the_extra(adapters, monkeypatch):
    monkeypatch.setitem(sys.modules, "wgpu", None)
    with pytest.raises(DeviceError, match=r"the extra 'gpu': .* install .*wgpu>="):
        opened()


def test_without_an_adapter_the_error_names_the_drivers(adapters):
    adapters(("Old", "IntegratedGPU", "OpenGL"))
    with pytest.raises(DeviceError, match="apt install libvulkan1 mesa-vulkan-drivers"):
        opened()


def test_hardware_comes_first_unless_another_adapter_is_named(adapters, monkeypatch):
    adapters(
        ("Soft", "CPU", "Vulkan"),
        ("Small", "IntegratedGPU", "Vulkan"),
        ("Large", "DiscreteGPU", "D3D12"),
    )
    assert opened().device == "Large through DirectX 12"
    monkeypatch.setenv("LUCILITE_ADAPTER", "soft")
    with pytest.warns(DeviceWarning, match="Soft through Vulkan, a software adapter"):
        assert "software adapter" in opened().device
    monkeypatch.setenv("LUCILITE_ADAPTER", "other")
    with pytest.raises(DeviceError, match="the adapters are: Soft through Vulkan; Small"):
        opened()


def test_a_call_is_one_submission_and_moves_only_its_inputs_and_outputs(device, monkeypatch):
    case = chain(("TANH",), ("RESHAPE", [2, 12]), ("TRANSPOSE", [1, 0]), ("RESHAPE", [4, 6]))
    interpreter, calls = Interpreter(case.model, backend="gpu"), Counter()
    interpreter.run(X)

    def count(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x: calls.update([name]) or method(*x))

    count(device._device.queue, "submit")
    count(device._device.queue, "write_buffer")
    count(device, "download")
    assert_matches(interpreter.run(-X)[0], Case(case.model, [-X]).oracle()[0])
    assert calls == {"submit": 1, "write_buffer": 1, "download": 1}


@needs_device
def test_an_operator_without_a_shader_runs_between_two_that_have_one():
    case = chain(("FLOOR_DIV", np.float32(0.7)))  # It divides in float64.
    assert case.placements("gpu") == ["gpu", BACKENDS[-1], "gpu"]
    assert_matches(case.run("gpu")[0], case.oracle()[0])


@needs_device
def test_a_model_with_nothing_for_the_device_is_warned_about():
    case = one_operator("FLOOR_DIV", Input(X), np.float32(0.7))
    with pytest.warns(
        DeviceWarning, match="takes no operator of subgraph 0, so all run on the CPU"
    ):
        case.run("gpu")


@needs_device
def test_kept_tensors_all_come_back():
    model, runs = chain(("RELU",), ("RESHAPE", [4, 6])).model, []
    for backend in ("gpu", "reference"):
        interpreter = Interpreter(model, backend=backend, experimental_preserve_all_tensors=True)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, X)
        interpreter.invoke()
        runs.append([interpreter.get_tensor(i) for i in range(len(model.subgraphs[0].tensors))])
    for actual, expected in zip(*runs, strict=True):
        assert_matches(actual, expected)


@needs_device
def test_threads_share_an_interpreter_and_a_pickle_has_its_own():
    interpreter = opened()
    inputs = [X * factor for factor in range(16)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(interpreter.run, inputs))
    copy = pickle.loads(pickle.dumps(interpreter))
    assert copy.backend == "gpu"
    np.testing.assert_array_equal(outputs, [copy.run(x) for x in inputs])


def test_a_failure_in_wgpu_is_a_device_error(device):
    with pytest.raises(DeviceError, match="failed"), device.in_use():
        device.storage(2**50)


def test_a_call_after_an_interrupted_one_is_right(device, monkeypatch):
    interpreter = opened()
    interpreter.allocate_tensors()

    def interrupted(readable, values):
        readable.map_sync("READ")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(device, "download", interrupted)
        with pytest.raises(KeyboardInterrupt):
            interpreter.invoke()
    interpreter.set_tensor(0, X)
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert_matches(result, chain().oracle()[0])


@needs_device
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_is_told_to_be_spawned():
    interpreter = opened()

    def in_child():
        with pytest.raises(DeviceError, match='"spawn"'):
            interpreter.run(X)

    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert child.exitcode == 0
