"""Link an object file with Zig, which has LLVM's linkers and the compiler's runtime."""

import importlib.util
import subprocess
import tempfile
from pathlib import Path

from lucilite.compiler.cpu.llvm.ir import WASM_STACK_BYTES
from lucilite.compiler.cpu.standalone.object_file import ObjectFile
from lucilite.compiler.cpu.target import Target
from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import LuciliteError, install_hint

_WITHOUT_RUNTIME = "-fno-compiler-rt"  # Building the compiler's runtime takes seconds.


def linker() -> Path:
    if (package := importlib.util.find_spec("ziglang")) is None or not package.origin:
        raise UsageError(f"linking needs {install_hint('export')}")
    return Path(package.origin).with_name("zig")


def library_name(name: str, target: Target) -> str:
    """With a prefix on every system, Python cannot mistake it for the module of that name."""
    suffixes = {"linux": "so", "macos": "dylib", "windows": "dll"}
    return f"lib{name}.{suffixes[_system(target)]}"


def shared_library(code: ObjectFile, name: str, target: Target) -> bytes:
    """On Linux it names no C library, and so loads with any glibc, and with musl."""
    processor = target.triple.partition("-")[0].replace("arm64", "aarch64")
    platform = "arm-linux-eabihf" if processor == "armv7" else f"{processor}-{_system(target)}"
    options = ["build-lib", "-dynamic", "-target", platform, "--name", name]
    if platform in ("x86_64-linux", "aarch64-linux"):  # The process has memcpy and memset.
        options.append(_WITHOUT_RUNTIME)
    return _link(code, options, library_name(name, target))


def wasm_module(code: ObjectFile) -> bytes:
    options = ["build-exe", "-fno-entry", _WITHOUT_RUNTIME, "-target", "wasm32-freestanding"]
    options += ["--stack", str(WASM_STACK_BYTES), *(f"--export={x}" for x in code.symbols)]
    return _link(code, options, "model.wasm")


def _system(target: Target) -> str:
    return "macos" if "apple" in target.triple else target.triple.split("-")[2]


def _link(code: ObjectFile, options: list[str], output: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.o").write_bytes(code.code)
        command = [str(linker()), *options, "-OReleaseSmall", "model.o", f"-femit-bin={output}"]
        command += ["--global-cache-dir", "cache"]  # The user may have no home folder to write to.
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if run.returncode:
            raise LuciliteError(
                f"linking failed with status {run.returncode}: {run.stderr.strip()}"
            )
        return Path(folder, output).read_bytes()
