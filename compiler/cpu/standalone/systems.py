"""The systems that code can be exported for, and the instruction sets of each."""

from dataclasses import replace
from typing import NamedTuple

from lucilite.compiler.cpu.target import TARGETS, Target, TargetError, choose_target

HOST = "host"


class System(NamedTuple):
    triple: str  # Write all four parts: LLVM reads a shorter Arm triple as the soft-float ABI.
    baseline: str  # The instruction set that all its processors have.


SYSTEMS = {
    "x86_64-linux": System("x86_64-unknown-linux-gnu", "baseline"),
    "aarch64-linux": System("aarch64-unknown-linux-gnu", "neon"),
    "armv7-linux": System("armv7-unknown-linux-gnueabihf", "armv7-neon"),
    "wasm": System("wasm32-unknown-unknown", "simd"),
}


def export_target(system: str, cpu: str | None, host_cpu: str) -> Target:
    """Without `cpu`, the host gets the interpreter's instruction set, and others their baseline."""
    if system == HOST:
        import llvmlite.binding as llvm

        triple, default = llvm.get_process_triple(), choose_target(host_cpu)
    elif system in SYSTEMS:
        triple, default = SYSTEMS[system].triple, TARGETS[SYSTEMS[system].baseline]
    else:
        raise TargetError(f"the target is {system!r}; it takes one of {HOST}, {', '.join(SYSTEMS)}")
    choices = {name: each for name, each in TARGETS.items() if each.family == default.family}
    if cpu is not None and cpu not in choices:
        raise TargetError(f"the cpu is {cpu!r}; {system} takes one of {', '.join(choices)}")
    return replace(default if cpu is None else choices[cpu], triple=triple)
