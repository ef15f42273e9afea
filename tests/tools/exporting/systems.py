"""Build and run exported models: natively, under qemu-user, or in Node."""

import importlib.util
import io
import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
# A GNU triple, and an emulator of the oldest processor that the target promises to run on.
LINUX = {
    "x86_64-linux": ("x86_64-linux-gnu", ["qemu-x86_64-static", "-cpu", "qemu64"]),
    "aarch64-linux": ("aarch64-linux-gnu", ["qemu-aarch64-static", "-cpu", "cortex-a72"]),
    "armv7-linux": ("arm-linux-gnueabihf", ["qemu-arm-static", "-cpu", "cortex-a8"]),
}
TARGETS = ["host", *LINUX, "wasm"]


def tool(name):
    """CI installs every one. Elsewhere, a test that needs a missing tool is skipped."""
    is_present = importlib.util.find_spec("ziglang") if name == "zig" else shutil.which(name)
    if not (is_present and platform.system() == "Linux"):
        is_required = os.environ.get("LUCILITE_REQUIRE_TOOLCHAINS") == "1"
        (pytest.fail if is_required else pytest.skip)(f"this needs Linux and {name}")
    return name


def output_of(command, given=b"", cwd=None):
    done = subprocess.run(list(map(str, command)), input=given, capture_output=True, cwd=cwd)
    assert done.returncode == 0, f"{command[0]}: {done.returncode}, {done.stderr.decode()[-2000:]}"
    return done.stdout


def build(target, compiler, arguments, program):
    """Link a program, and return the command that runs it."""
    triple, emulator = LINUX.get(target, (None, []))
    command = [tool(compiler)]
    if triple:
        gcc = tool(f"{triple}-gcc")  # Clang uses its linker and libraries.
        command = [gcc] if compiler == "gcc" else [*command, f"--target={triple}"]
        emulator = [tool(emulator[0]), *emulator[1:], "-L", f"/usr/{triple}"]
    output_of([*command, *WARNINGS, "-Wl,--fatal-warnings,-z,text", *arguments, "-o", program])
    return [*emulator, program]


def run_exported(target, exports, calls, compiler="gcc"):
    """For each export and each of its calls: the outputs, or the status if the call fails."""
    folder = exports[0].files[0].parent
    if target == "wasm":
        pairs = zip(exports, calls, strict=True)
        words = [word for each, own in pairs for word in (each.files[0].as_uri(), len(own))]
        command = [tool("node"), HERE / "runner.mjs", *words]
    else:
        (folder / "models.h").write_text(_model_list(exports, calls))
        sources = ["-std=c99", "-O1", f"-I{folder}", HERE / "runner.c"]
        objects = [each.files[1] for each in exports]
        command = build(target, compiler, [*sources, *objects], folder / "runner")
    given = b"".join(x.tobytes() for own in calls for inputs in own for x in inputs)
    printed = io.BytesIO(output_of(command, given))

    def read(dtype, shape):
        return np.frombuffer(printed.read(np.empty(shape, dtype).nbytes), dtype).reshape(shape)

    def result(outputs):
        return int(read(np.int32, ())) or [read(x.type.dtype, x.shape) for x in outputs]

    pairs = zip(exports, calls, strict=True)
    return [[result(each.interface.outputs) for _ in own] for each, own in pairs]


def _model_list(exports, calls):
    lines, rows = [], []
    for each, own in zip(exports, calls, strict=True):
        model, name, prefix = each.interface, each.interface.name, each.interface.name.upper()
        sides = ("INPUT", model.inputs), ("OUTPUT", model.outputs)
        sizes = [f"{prefix}_{side}_{i}_SIZE" for side, ports in sides for i in range(len(ports))]
        lines.append(f'#include "{each.files[0]}"')
        lines.append(f"static const size_t {name}_sizes[] = {{{', '.join([*sizes, '0'])}}};")
        functions = (f"{name}_{x}" for x in ("reset", "run", "input", "output"))
        counts = (f"{prefix}_{x}" for x in ("ARENA_SIZE", "INPUT_COUNT", "OUTPUT_COUNT"))
        rows.append("{" + ", ".join([*functions, *counts, f"{name}_sizes", str(len(own))]) + "}")
    return "\n".join([*lines, f"static const Model models[] = {{{', '.join(rows)}}};", ""])
