"""Switch the processor to treating subnormal floats as 0, and back."""

from collections.abc import Iterator
from contextlib import contextmanager

from lucilite.compiler.cpu.llvm.ir import INT32, INT64, VOID, Function
from lucilite.compiler.cpu.target import Target

_X86_FLUSH_AND_READ_AS_ZERO = 0x8040  # In MXCSR.
_ARM_FLUSH = 1 << 24  # In FPCR.


@contextmanager
def flushing(f: Function, target: Target) -> Iterator[None]:
    """The mode belongs to the thread, so the caller's is restored afterwards."""
    if target.family == "x86":
        saved, wanted = f.stack_slot(INT32), f.stack_slot(INT32)
        f.call("llvm.x86.sse.stmxcsr", VOID, saved)
        wanted.store(saved.load(INT32) | _X86_FLUSH_AND_READ_AS_ZERO)
        f.call("llvm.x86.sse.ldmxcsr", VOID, wanted)
        yield
        f.call("llvm.x86.sse.ldmxcsr", VOID, saved)
    elif target.family == "arm":
        mode = f.call("llvm.aarch64.get.fpcr", INT64)
        f.call("llvm.aarch64.set.fpcr", VOID, mode | _ARM_FLUSH)
        yield
        f.call("llvm.aarch64.set.fpcr", VOID, mode)
    else:
        yield
