"""Start and stop child processes, and read their exit status, on POSIX and on Windows."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys

from lucilite.interpreter.errors import UsageError

# A shell reports a command that was killed by a signal as 128 plus the signal's number.
_SHELL_CRASHES = {
    128 + each for each in (signal.SIGABRT, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV)
}
# On Windows, the status is the code of the exception: an NTSTATUS error such as 0xC0000005, one
# that a language's runtime raised, or a trap. Higher values come from calls such as exit(-1).
_WINDOWS_ERRORS, _WINDOWS_TRAPS = range(0xC000_0000, 0xF000_0000), range(0x8000_0001, 0x8000_0005)


def python_command(module: str, *arguments: str) -> list[str]:
    """The command for Python with these arguments, which must run the module's `serve`.

    A frozen program has no Python to start. It starts itself, and a run-time hook calls `serve`.
    """
    if not getattr(sys, "frozen", False):
        return [sys.executable, *arguments]
    if not hasattr(sys, "_MEIPASS"):
        raise UsageError("this needs a child process, so the program must be frozen by PyInstaller")
    return [sys.executable, "--lucilite-child", module]


def split_command(command: str) -> list[str]:
    """On Windows, backslashes and apostrophes are parts of paths, and only double quotes group."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape, lexer.quotes = "", '"'
    return list(lexer)


def crash_cause(status: int) -> str | None:
    """Such as "signal 11", or None if the process chose its exit status."""
    if status < 0 or status in _SHELL_CRASHES:
        return f"signal {abs(status) % 128}"
    if status in _WINDOWS_ERRORS or status in _WINDOWS_TRAPS:
        return f"exception 0x{status:X}"
    return None


def kill_with_children(process: "subprocess.Popen[bytes]") -> None:
    """The process must have been started with `start_new_session`."""
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
