"""Turn LLVM IR into object code."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import llvmlite.binding as llvm

from lucilite.compiler.cpu.host import host
from lucilite.compiler.cpu.target import Target

if TYPE_CHECKING:
    from lucilite.compiler.cpu.routine import Routine

_idle_machines: dict[Target, list[Any]] = defaultdict(list)


def compiler_name() -> str:
    return host().compiler


def compile_routine(routine: Routine, symbol: str) -> bytes:
    """Each call has an LLVM context and a target machine to itself, so threads may call at once."""
    with (
        llvm.create_context() as context,
        _borrowed_machine(routine.target) as machine,
        optimized(routine.render(), machine, context) as module,
    ):
        next(iter(module.functions)).name = symbol  # The others are only declared.
        return emit_object(machine, module)


def optimized(source: str, machine: Any, context: Any = None) -> Any:
    """The generators vectorize and unroll the code themselves, so three cleanup passes suffice."""
    module = llvm.parse_assembly(source, context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    with (
        _pass_manager() as passes,
        llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()) as builder,
    ):
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        _unlocked("RunNewModulePassManager")(passes, module, builder)
    return module


def target_machine(target: Target | None = None) -> Any:
    """Name a generic CPU, so that the target's features alone decide which instructions appear."""
    named = target.triple if target else ""
    triple = named or llvm.get_process_triple()
    processor = "x86-64" if triple.startswith("x86_64") else "generic"
    features = (
        ",".join(f"+{feature}" for feature in (*target.features, *target.tuning)) if target else ""
    )
    create = partial(_llvm_target(named).create_target_machine, processor, features, opt=2)
    if not named:
        return create(jit=True)
    return create(reloc="static" if triple.startswith("wasm") else "pic", codemodel="default")


@contextmanager
def _borrowed_machine(target: Target) -> Iterator[Any]:
    """Machines are reused, because the first use of each costs milliseconds."""
    try:
        machine = _idle_machines[target].pop()
    except IndexError:
        machine = target_machine(target)
    yield machine
    _idle_machines[target].append(machine)


@contextmanager
def _pass_manager() -> Iterator[Any]:
    """Closing llvmlite's pass manager does not free it, which would leak with each routine."""
    passes = llvm.create_new_module_pass_manager()
    try:
        yield passes
    finally:
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
        passes.detach()


@cache
def _llvm_target(triple: str) -> Any:
    """An empty triple means this process's, which is quicker to set up."""
    if triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    else:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(triple or llvm.get_process_triple())


def emit_object(machine: Any, module: Any) -> bytes:
    library = llvm.ffi.lib
    with llvm.ffi.OutputString() as error:
        buffer = _unlocked("TargetMachineEmitToMemory")(machine, module, True, error)
        if not buffer:
            raise RuntimeError(str(error))
    try:
        start, size = library.LLVMPY_GetBufferStart(buffer), library.LLVMPY_GetBufferSize(buffer)
        return ctypes.string_at(start, size)
    finally:
        library.LLVMPY_DisposeMemoryBuffer(buffer)


def _unlocked(name: str) -> Any:
    """llvmlite holds one lock around every call, which LLVM needs only for a shared context."""
    return getattr(llvm.ffi.lib, f"LLVMPY_{name}")._cfn
