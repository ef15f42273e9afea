"""Give routines their machine code in this process: from memory, from disk, or compiled anew."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Mapping

import llvmlite.binding as llvm

from lucilite.kernels.cpu import compiler
from lucilite.kernels.cpu.code_cache import CodeCache, digest_of
from lucilite.kernels.cpu.routine import Routine
from lucilite.kernels.record import unique_record


@unique_record
class MachineCode:
    """A loaded function. Its memory is freed with the last function that shares its engine."""

    address: int
    engine: object


_lock = threading.Lock()
_disk = CodeCache()
_loaded: "weakref.WeakValueDictionary[str, MachineCode]" = weakref.WeakValueDictionary()
_recent: deque[MachineCode] = deque(maxlen=256)  # Outlives its plans, in case they come back.

if hasattr(os, "register_at_fork"):  # A child must not inherit LLVM in the middle of a job.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def load(*routines: Routine) -> list[MachineCode]:
    """Ask for many at once: they compile side by side, and are linked in one go."""
    with _lock:
        keys = [digest_of(f"{compiler.compiler_name()} {routine!r}") for routine in routines]
        found = {key: code for key in keys if (code := _loaded.get(key))}
        missing = {key: each for key, each in zip(keys, routines, strict=True) if key not in found}
        if missing:
            linked = _link(_object_code(missing))
            _loaded.update(linked)
            _recent.extend(linked.values())
            found |= linked
        return [found[key] for key in keys]


def _object_code(routines: Mapping[str, Routine]) -> dict[str, bytes]:
    def compile_and_store(key: str) -> bytes:
        code = compiler.compile_routine(routines[key], _symbol(key))
        _disk.write(key, code)
        return code

    stored = {key: code for key in routines if (code := _disk.read(key))}
    new = [key for key in routines if key not in stored]
    return stored | dict(zip(new, compiler.on_all_cores(compile_and_store, new), strict=True))


def _link(objects: Mapping[str, bytes]) -> dict[str, MachineCode]:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), compiler.target_machine())
    for code in objects.values():
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return {key: MachineCode(engine.get_function_address(_symbol(key)), engine) for key in objects}


def _symbol(key: str) -> str:
    return f"routine_{key}"
