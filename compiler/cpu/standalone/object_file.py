"""Join a program's routines, its public functions and its constants in one object file."""

import hashlib
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from lucilite.compiler import helper_threads
from lucilite.compiler.cpu.llvm import compiler
from lucilite.compiler.cpu.llvm.ir import Function, reserved_block, zeroed_block
from lucilite.compiler.cpu.standalone.arena_functions import address_function, reset_function
from lucilite.compiler.cpu.standalone.constant_block import CONSTANTS, ConstantBlock
from lucilite.compiler.cpu.standalone.program import StandaloneProgram
from lucilite.compiler.cpu.standalone.run_function import routine_symbol, run_function
from lucilite.compiler.cpu.standalone.self_test_function import SelfTest, self_test_function
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.memory import ALIGNMENT, READ_SLACK


class ObjectFile(NamedTuple):
    code: bytes
    symbols: list[str]  # The global ones.
    constants: ConstantBlock  # In WebAssembly, a loader must put them at `NAME_constants`.
    fingerprint: str = ""  # A global symbol whose name depends on all the code and constants.


def object_file(program: StandaloneProgram, name: str, test: SelfTest | None) -> ObjectFile:
    is_wasm = program.target.family == "wasm"
    block = ConstantBlock(has_loader=is_wasm)
    functions = [
        reset_function(program, name, block),
        run_function(program, name, block),
        address_function(program, f"{name}_input", program.inputs),
        address_function(program, f"{name}_output", program.outputs),
        *([self_test_function(program, name, block, test)] if test else []),
    ]
    program.require_addressable(block.size)
    public = [each.name for each in functions]
    sources = {each.name: str(each) for each in functions}
    for number, routine in enumerate(program.assembly.routines[1:], 1):  # Not the dispatcher.
        sources[routine_symbol(program, number)] = routine.render()

    if is_wasm:
        sources[CONSTANTS] = zeroed_block(CONSTANTS, block.size + READ_SLACK, ALIGNMENT)
        code = helper_threads.run(partial(_compile, sources, name, program.target, public))
        return ObjectFile(code, [*public, f"{name}_{CONSTANTS}"], block)
    # As IR text, the constants would take many times their size. So they replace a marker.
    content = block.content()
    marker = hashlib.sha256(content).digest()
    sources[CONSTANTS] = reserved_block(CONSTANTS, marker, len(content), ALIGNMENT)
    fingerprint = f"{name}_version_{hashlib.sha256(repr(sources).encode()).hexdigest()[:12]}"
    sources[fingerprint] = str(Function(fingerprint, program.target))
    public.append(fingerprint)
    code = helper_threads.run(partial(_compile, sources, name, program.target, public))
    start = code.index(marker)
    filled = b"".join([code[:start], content, code[start + len(content) :]])
    return ObjectFile(filled, public, block, fingerprint)


def _compile(
    sources: Mapping[str, str], name: str, target: Target, public: Collection[str]
) -> bytes:
    """Each source is a module that defines one function or block, which gets its key as a name."""
    with (
        llvm.create_context() as context,
        compiler.target_machine(target) as machine,
        compiler.optimized("", machine, context) as module,
    ):
        module.name = name
        for symbol, source in sources.items():
            part = compiler.optimized(source, machine, context)
            _definition(part).name = symbol
            module.link_in(part)
        for each in [*module.functions, *module.global_variables]:
            if each.name in sources and each.name not in public:
                is_loaded = each.name == CONSTANTS and target.family == "wasm"
                each.linkage = "external" if is_loaded else "internal"
                each.name = f"{name}_{each.name}"
        return compiler.emit_object(machine, module)


def _definition(module: Any) -> Any:
    return next(x for x in [*module.functions, *module.global_variables] if not x.is_declaration)
