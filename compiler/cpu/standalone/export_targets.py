"""The targets that code can be exported for, and the instruction sets of each."""

from dataclasses import replace
from typing import NamedTuple

from lucilite.compiler.cpu.target import TARGETS, Target, TargetError, choose_target

HOST = "host"


class CrossTarget(NamedTuple):
    triple: str  # Write all four parts: LLVM reads a shorter Arm triple as the soft-float ABI.
    baseline: str  # The instruction set that all its processors have.


CROSS_TARGETS = {
    "x86_64-linux": CrossTarget("x86_64-unknown-linux-gnu", "baseline"),
    "aarch64-linux": CrossTarget("aarch64-unknown-linux-gnu", "neon"),
    "armv7-linux": CrossTarget("armv7-unknown-linux-gnueabihf", "armv7-neon"),
    "wasm": CrossTarget("wasm32-unknown-unknown", "simd"),
}


def export_target(name: str, cpu: str | None, host_cpu: str) -> Target:
    """Without `cpu`, the host gets the interpreter's instruction set, and others their baseline."""
    if name == HOST:
        import llvmlite.binding as llvm

        triple, default = llvm.get_process_triple(), choose_target(host_cpu)
    elif name in CROSS_TARGETS:
        triple, default = CROSS_TARGETS[name].triple, TARGETS[CROSS_TARGETS[name].baseline]
    else:
        raise TargetError(
            f"the target is {name!r}; it takes one of {HOST}, {', '.join(CROSS_TARGETS)}"
        )
    choices = {key: each for key, each in TARGETS.items() if each.family == default.family}
    if cpu is not None and cpu not in choices:
        raise TargetError(f"the cpu is {cpu!r}; {name} takes one of {', '.join(choices)}")
    return replace(default if cpu is None else choices[cpu], triple=triple)
