"""Check that this process can compile and run generated code, and find the CPU's features."""

import sys
from functools import cache
from typing import NamedTuple

from lucilite.compiler import helper_threads
from lucilite.compiler.backend import CompilerError
from lucilite.models.errors import install_command

# We call llvmlite's C functions, which change between releases, so any other release may crash.
LLVMLITE_SERIES = "0.50"
LLVMLITE_REQUIREMENT = f"llvmlite=={LLVMLITE_SERIES}.*"


class Host(NamedTuple):
    compiler: str  # llvmlite's version, and the target triple.
    features: frozenset[str]


@cache
def host() -> Host:
    return helper_threads.run(_probe)


def require_executable_memory() -> None:
    """LLVM's linker does not notice when the system denies it, so the first call would crash."""
    import llvmlite.binding as llvm

    try:
        llvm.check_jit_execution()
    except OSError:
        raise CompilerError(
            "this process is denied executable memory, as by systemd's MemoryDenyWriteExecute, "
            "SELinux or a seccomp filter"
        ) from None


def _probe() -> Host:
    if sys.maxsize < 2**32:  # Someone may have built llvmlite for this system.
        raise CompilerError("generated code has 64-bit addresses, and this Python has 32")
    try:
        import llvmlite

        version = llvmlite.__version__
        if not version.startswith(f"{LLVMLITE_SERIES}."):
            raise CompilerError(
                f"llvmlite {version} is installed, but lucilite needs {LLVMLITE_SERIES}: "
                + install_command(LLVMLITE_REQUIREMENT)
            )
        import llvmlite.binding as llvm

        compiler = f"llvmlite {version} for {llvm.get_process_triple()}"
    except CompilerError:
        raise
    except Exception as error:
        raise CompilerError(f"llvmlite does not load: {type(error).__name__}: {error}") from error
    require_executable_memory()
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:  # On some systems, LLVM cannot detect them.
        features = {}
    return Host(compiler, frozenset(name for name, is_present in features.items() if is_present))
