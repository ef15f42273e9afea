"""Where generated code cannot run, `auto` warns once and uses NumPy, and `cpu` says why."""

import os
import platform
import subprocess
import sys
import tomllib
import weakref
from pathlib import Path

import numpy as np
import pytest

from lucilite import DeviceError, DeviceWarning, Interpreter, ModelBuilder, Observer, run_op
from lucilite.compiler.cpu.host import LLVMLITE_SERIES
from lucilite.compiler.cpu.llvm import compiler
from lucilite.compiler.cpu.runtime import jit
from tests.interpreter import samples
from tests.interpreter.user_scripts import X, called

ROOT = Path(__file__).parents[3]
CANNOT_DENY = 77

PREAMBLE = f"""
import ctypes, struct, sys, warnings
from lucilite import Interpreter, LuciliteError
from tests.interpreter import samples
warnings.simplefilter("always")
warnings.showwarning = lambda message, category, *_: print(category.__name__, message)

def prctl(*arguments):
    if ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5])):
        sys.exit({CANNOT_DENY})

def deny_by_mdwe():
    prctl(65, 1)  # PR_SET_MDWE, PR_MDWE_REFUSE_EXEC_GAIN

def deny_by_seccomp():
    "On x86-64, mprotect with PROT_EXEC fails with EACCES, which is also what SELinux gives."
    load, if_equal, if_set, give = 0x20, 0x15, 0x45, 0x06
    rules = [(load, 0, 0, 0), (if_equal, 0, 3, 10), (load, 0, 0, 32), (if_set, 0, 1, 4)]
    rules += [(give, 0, 0, 0x5000D), (give, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = ctypes.create_string_buffer(struct.pack("HP", len(rules), ctypes.addressof(code)))
    prctl(38, 1)  # PR_SET_NO_NEW_PRIVS
    prctl(22, 2, ctypes.addressof(program))  # PR_SET_SECCOMP, SECCOMP_MODE_FILTER
"""

USE_AUTO_AND_CPU = """
for _ in range(2):
    interpreter = Interpreter(samples.chain("NEG"), num_threads=2)
    print(interpreter.backend, interpreter.run([1, 2, 3])[0].tolist())
try:
    Interpreter(samples.chain("NEG"), backend="cpu")
except LuciliteError as error:
    print(error)
"""

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="prctl is Linux's")
on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the filter is for x86-64")


def lines_printed_by(script):
    command = [sys.executable, "-c", PREAMBLE + script]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240)
    if child.returncode == CANNOT_DENY:
        pytest.skip("this kernel cannot deny executable memory in this way")
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.splitlines()


def check_fallback(setup, cause):
    warning, *results, error = lines_printed_by(setup + USE_AUTO_AND_CPU)
    assert warning.startswith("DeviceWarning")
    assert results == ["reference [-1.0, -2.0, -3.0]"] * 2
    assert cause in warning
    assert cause in error


@on_linux
@pytest.mark.parametrize("method", ["mdwe", pytest.param("seccomp", marks=on_x86_64)])
def test_without_executable_memory(method):
    check_fallback(f"deny_by_{method}()", "denied executable memory")


@pytest.mark.parametrize(
    ("package", "binding", "cause"),
    [
        (
            "__version__ = '0.45.1'",
            "import os; os.abort()",
            "0.45.1 is installed, but lucilite needs 0.50",
        ),
        ("__version__ = '0.51.0'", "import os; os.abort()", "llvmlite==0.50.*"),
        ("__version__ = '0.50.0'", "raise OSError('no library')", "OSError: no library"),
        ("import a_lost_module", "", "a_lost_module"),
    ],
    ids=["older", "newer", "library", "import"],
)
def test_with_an_llvmlite_that_is_unusable(tmp_path, package, binding, cause):
    (tmp_path / "llvmlite").mkdir()
    (tmp_path / "llvmlite" / "__init__.py").write_text(package)
    (tmp_path / "llvmlite" / "binding.py").write_text(binding)
    check_fallback(f"sys.path.insert(0, {os.fspath(tmp_path)!r})", cause)


def test_the_reference_backend_imports_no_code_generator_and_no_tool():
    result, *modules = lines_printed_by("""
print(Interpreter(samples.chain("NEG"), backend="reference").run([1, 2, 3])[0].tolist())
print(*sys.modules, sep="\\n")
""")
    assert result == "[-1.0, -2.0, -3.0]"
    assert "lucilite.interpreter.api" in modules
    unwanted = ("lucilite.compiler.cpu", "lucilite.compiler.gpu", "lucilite.tools", "llvmlite")
    assert not [name for name in modules if name.startswith(unwanted)]


def test_pip_installs_the_llvmlite_that_is_accepted():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    major, minor = map(int, LLVMLITE_SERIES.split("."))
    pin = f"llvmlite>={major}.{minor},<{major}.{minor + 1};"
    assert any(each.startswith(pin) for each in project["dependencies"])


@on_linux
def test_a_process_may_give_up_executable_memory_between_calls():
    first, warning, second = lines_printed_by("""
interpreter = Interpreter(samples.chain("NEG", shape=[-1]))
print(interpreter.run([1])[0], interpreter.backend)
deny_by_mdwe()
print(interpreter.run([1, 2])[0], interpreter.backend)
""")
    assert (first, second) == ("[-1.] cpu", "[-1. -2.] reference")
    assert "denied executable memory" in warning


@pytest.fixture
def break_compiler(monkeypatch):
    def fail(*_):
        raise RuntimeError("no such instruction")

    monkeypatch.setenv("LUCILITE_CACHE", "off")

    def break_it():
        monkeypatch.setattr(jit, "_loaded", weakref.WeakValueDictionary())
        monkeypatch.setattr(compiler, "compile_routine", fail)

    return break_it


def backends_of(interpreter):
    return {each.backend for each in interpreter.get_plan()} - {"folded"}


def running_total():
    """The sum of all elements so far, kept in a resource variable."""
    setup, builder = ModelBuilder(), ModelBuilder()
    setup.add_operator("ASSIGN_VARIABLE", [setup.op("VAR_HANDLE", dtype="resource"), [0.0]], [])
    x, index = builder.input([-1]), builder.add_subgraph(setup.build())
    builder.add_operator("CALL_ONCE", [], [], init_subgraph_index=index)
    variable = builder.op("VAR_HANDLE", dtype="resource")
    before = builder.op("READ_VARIABLE", variable, shape=[1], dtype="float32")
    total = builder.op("ADD", builder.op("SUM", x, [0], keep_dims=True), before)
    builder.add_operator("ASSIGN_VARIABLE", [variable, total], [])
    return builder.build(total)


def test_state_outlasts_a_failure_to_compile(break_compiler):
    interpreter = Interpreter(running_total())
    assert (interpreter.run([1])[0], backends_of(interpreter)) == ([1], {"cpu"})
    break_compiler()
    with pytest.warns(DeviceWarning, match="compiling failed.*no such instruction") as warned:
        totals = [interpreter.run([1] * count)[0].item() for count in (2, 3, 1)]
    assert (totals, len(warned)) == ([3, 6, 7], 1)
    assert (interpreter.backend, backends_of(interpreter)) == ("reference", {"reference"})


def test_compiling_may_fail_in_the_middle_of_a_call(break_compiler):
    interpreter = Interpreter(samples.padded_at_run_time(), observers=[Observer()])
    interpreter.allocate_tensors()
    break_compiler()
    with pytest.warns(DeviceWarning):
        (output,) = called(interpreter, np.float32([1, 2]), np.int32([[1, 0]]))
    assert output.tolist() == [0, 2, 4]


def test_run_op_falls_back_and_cpu_gives_the_cause(break_compiler):
    break_compiler()
    with pytest.warns(DeviceWarning):
        assert np.array_equal(run_op("NEG", X), -X)
    with pytest.raises(DeviceError, match=r"compiling failed.*no such instruction"):
        Interpreter(samples.plain(), backend="cpu").run(X)


@pytest.mark.usefixtures("device")
def test_what_the_gpu_declines_falls_back_in_the_same_way(break_compiler):
    builder = ModelBuilder()
    x = builder.op("NEG", builder.input([1, 3]))
    values, indices = builder.tensor(), builder.tensor(dtype="int32")
    builder.add_operator("TOPK_V2", [x, np.int32(1)], [values, indices])
    model = builder.build(values)
    assert backends_of(Interpreter(model, backend="gpu")) == {"gpu", "cpu"}
    break_compiler()
    interpreter = Interpreter(model, backend="gpu")
    with pytest.warns(DeviceWarning, match="compiling failed"):
        assert interpreter.run(X)[0].tolist() == [[2]]
    assert (interpreter.backend, backends_of(interpreter)) == ("gpu", {"gpu", "reference"})
