"""Installing, Windows and frozen programs, as far as any system can check. See also .ci/install."""

import errno
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from lucilite import UsageError, save_model
from lucilite.compiler.backend import CompilerError
from lucilite.compiler.cpu import host
from lucilite.models import errors
from lucilite.tools import cli
from lucilite.tools.child_processes import crash_cause, python_command, split_command
from lucilite.tools.cli.dispatch import run_command
from lucilite.tools.conformance.command import CommandSubject
from lucilite.tools.conformance.subjects import SubjectCrashedError
from lucilite.tools.datasets import local_pools
from tests.tools.run.samples import echo, save_wav

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
INSTALLING = (ROOT / "docs" / "installing.md").read_text("utf-8")


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")


@pytest.fixture
def frozen(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)


def command_without(modules, *words, **options):
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({modules!r}.split()))
        from lucilite.tools.cli import main
        sys.exit(main())"""
    command = [sys.executable, "-c", script, *map(str, words)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


def test_the_portable_command_names_each_dependency_but_llvmlite_and_soxr():
    command = shlex.split(re.search("^pip install --no-deps .*", INSTALLING, re.MULTILINE)[0])
    wanted = [x for x in PROJECT["dependencies"] if not x.startswith(("llvmlite", "soxr"))]
    assert command[command.index(".") + 1 :] == wanted


def test_hints_and_docs_name_the_packages_of_each_extra():
    extras = {k: v for k, v in PROJECT["optional-dependencies"].items() if k not in ("test", "dev")}
    assert extras == errors.EXTRAS
    for extra, requirements in extras.items():
        command = split_command(errors.install_hint(extra).partition(": ")[2])
        assert sys.executable in command
        assert command[-len(requirements) :] == requirements
        assert f"| {', '.join(f'`{x}`' for x in requirements)} |" in INSTALLING


def test_nothing_advises_fetching_lucilite_from_an_index():
    folders = "models", "kernels", "compiler", "interpreter", "tools", "docs"
    files = [x for f in folders for x in (ROOT / f).rglob("*") if x.suffix in (".py", ".md")]
    advice = re.compile(rb"lucilite\[|pip install\W+lucilite")
    assert [x.name for x in (ROOT / "README.md", *files) if advice.search(x.read_bytes())] == []


def test_without_pip_the_hint_is_for_uv(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    wanted = ["uv", "pip", "install", "--python", sys.executable, "soxr"]
    assert split_command(errors.install_command("soxr")) == wanted


def test_without_soxr_only_resampling_is_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "soxr", None)
    save_model(echo([-1]), model := tmp_path / "echo.tflite")
    save_wav(sound := tmp_path / "in.wav", np.zeros(80), rate=8000)
    words = "run", str(model), str(sound), "--backend", "reference", "--rate"
    assert cli.main([*words, "8000"]) == 0
    assert cli.main([*words, "16000"]) == 2
    assert errors.install_command("soxr") in capsys.readouterr().err


def test_without_pillow_an_image_gives_a_hint():
    child = command_without("PIL llvmlite soxr", "run", "demo")
    hint = errors.install_command("Pillow")
    assert (child.returncode, child.stderr) == (2, f"lucilite: error: this needs Pillow: {hint}\n")


def test_an_unknown_module_is_never_advised():
    error = ModuleNotFoundError("No module named 'mine'", name="mine")
    assert errors.missing_package(error) == "No module named 'mine'"


def test_a_32_bit_python_generates_no_code(monkeypatch):
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    with pytest.raises(CompilerError, match="64-bit addresses"):
        host._probe()


@pytest.mark.parametrize("status", [0xC0000005, 0xC0000409, 0x80000003, 0xE06D7363])
def test_a_windows_exception_is_a_crash(status, tmp_path, monkeypatch):
    class Crashed:
        returncode = status

        def wait(self, timeout):
            return status

    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: Crashed())
    with pytest.raises(SubjectCrashedError, match=f"exception 0x{status:X}"):
        CommandSubject([sys.executable], 1)._execute([], tmp_path / "log")


@pytest.mark.parametrize("status", [0, 1, 255, 0xFFFFFFFF, 0x80070057])
def test_a_status_that_a_program_chose_is_no_crash(status):
    assert crash_cause(status) is None


def test_windows_paths_stay_as_typed(windows):
    command = r"""C:\tools\run.exe \\host\O'Brien\#1 "C:\My Files\" --to="a b" {model}"""
    wanted = [r"C:\tools\run.exe", r"\\host\O'Brien\#1", "C:\\My Files\\", "--to=a b", "{model}"]
    assert split_command(command) == wanted


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\venv\python.exe", r"C:\venv\python.exe"),
        ("av>=18", '"av>=18"'),
        ("a;b,c", '"a;b,c"'),
        ('say "hi"', '"say ""hi"""'),
        ("C:\\My Files\\", '"C:\\My Files\\\\"'),
    ],
)
def test_advised_commands_are_quoted_for_windows(windows, word, quoted):
    assert errors.shell_quoted(word) == quoted


def test_windows_gets_at_most_61_workers(windows, monkeypatch):
    monkeypatch.setattr(local_pools, "ProcessPool", lambda worker, jobs, kernels: jobs)
    assert [local_pools.local_pool(None, jobs) for jobs in (2, 64)] == [2, 61]


@pytest.mark.parametrize("words", [["inspect", "demo"], ["inspect", "--help"]])
def test_a_reader_that_has_left_gets_no_message(words):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        child = command_without("llvmlite", *words, stdout=pipe, env=buffered)
    assert (child.returncode, child.stderr) == (2, "")


@pytest.mark.parametrize(("file", "message"), [(None, ""), ("a?b", "lucilite: error: a?b: bad\n")])
def test_on_windows_einval_from_a_pipe_is_quiet(capsys, windows, monkeypatch, file, message):
    def write():
        raise OSError(errno.EINVAL, "bad", file)

    reader, writer = os.pipe()
    with open(reader), open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run_command(write) == 2
    assert capsys.readouterr().err == message


def test_a_frozen_child_serves_in_place_of_the_script(frozen, monkeypatch):
    hook = ROOT / "src/lucilite/_pyinstaller/rthooks/pyi_rth_lucilite.py"
    served = []
    monkeypatch.setattr("lucilite.tools.bench.calls.serve", lambda: served.append(True))
    monkeypatch.setattr(sys, "_MEIPASS", "bundle", raising=False)
    monkeypatch.setattr(sys, "argv", python_command("lucilite.tools.bench.calls", "calls.py"))
    with pytest.raises(SystemExit):
        runpy.run_path(str(hook))
    assert served == [True]


def test_a_frozen_program_is_not_mistaken_for_python(frozen, capsys):
    with pytest.raises(UsageError, match="frozen by PyInstaller"):
        python_command("lucilite.tools.bench.calls")
    assert cli.main(["exec", "script.py"]) == 2
    assert "has no Python" in capsys.readouterr().err
    assert sys.executable not in errors.install_hint("gpu")
