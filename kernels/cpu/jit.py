"""Turn rendered routines into machine code in this process."""

import os
import threading
import weakref
from collections import deque
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from lucilite.kernels.cpu.code_cache import CodeCache
from lucilite.kernels.cpu.routine import ENTRY, Routine
from lucilite.kernels.cpu.target import Target


class MachineCode:
    """A loaded function. Its memory is freed with this object."""

    def __init__(self, object_code: bytes) -> None:
        empty = llvm.parse_assembly("")
        self._engine = llvm.create_mcjit_compiler(empty, _llvm_target().create_target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(ENTRY)


_lock = threading.Lock()
_disk = CodeCache()
_loaded: "weakref.WeakValueDictionary[str, MachineCode]" = weakref.WeakValueDictionary()
_recent: deque[MachineCode] = deque(maxlen=256)  # Outlives its plans, in case they come back.

if hasattr(os, "register_at_fork"):  # A child must not inherit LLVM in the middle of a job.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def load(routine: Routine) -> MachineCode:
    key = f"{llvmlite.__version__} {llvm.get_process_triple()} {_processor(routine.target)} {routine!r}"
    with _lock:
        code = _loaded.get(key)
        if code is None:
            object_code = _disk.read(key)
            if object_code is None:
                object_code = compile_to_object(routine.render(), routine.target)
                _disk.write(key, object_code)
            code = _loaded[key] = MachineCode(object_code)
            _recent.append(code)
        return code


def compile_to_object(source: str, target: Target) -> bytes:
    return bytes(_machine(target).emit_object(optimized(source, target)))


def optimized(source: str, target: Target) -> Any:
    """The generators write out their own vectors and unrolling, so little is left to do."""
    machine = _machine(target)
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


@cache
def _llvm_target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def _processor(target: Target) -> str:
    """A generic processor: the features alone decide which instructions may appear."""
    return "x86-64" if llvm.get_process_triple().startswith("x86_64") else "generic"


@cache
def _machine(target: Target) -> Any:
    features = ",".join(f"+{feature}" for feature in target.features)
    return _llvm_target().create_target_machine(_processor(target), features, opt=2, jit=True)
