"""`lucilite.export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lucilite.compiler.cpu.standalone.export_targets import HOST, export_target
from lucilite.interpreter.core.settings import Settings
from lucilite.interpreter.environment import read_environment
from lucilite.interpreter.errors import UsageError
from lucilite.kernels.base import Arithmetic
from lucilite.kernels.deadline import time_limit
from lucilite.models.files import PathLike
from lucilite.models.graph import Shape
from lucilite.models.limits import Limits, or_default
from lucilite.models.source import ModelSource, as_model
from lucilite.tools.errors import OptionNeededError
from lucilite.tools.exporting.c_header import c_header
from lucilite.tools.exporting.destination import ExportFolder
from lucilite.tools.exporting.interface import ModelInterface
from lucilite.tools.exporting.names import checked_name, default_name
from lucilite.tools.exporting.python_loader import python_loader
from lucilite.tools.exporting.web_module import web_files
from lucilite.tools.outputs.targets import Targets
from lucilite.tools.ports import DYNAMIC, EntryPoint
from lucilite.tools.shape_choices import ShapeChoice, ShapeChoices, as_choices, chosen_shapes
from lucilite.tools.user_kernels import KernelSource, as_kernels


@dataclass(frozen=True)
class ExportResult:
    interface: ModelInterface
    files: list[Path]


def export(
    model: ModelSource,
    output: PathLike,
    *,
    name: str | None = None,
    target: str = HOST,
    cpu: str | None = None,
    shapes: ShapeChoices = (),
    shared: bool = False,
    self_test: bool = False,
    signature: str | None = None,
    arithmetic: Arithmetic = "litert",
    kernels: KernelSource = None,
    limits: Limits | None = None,
) -> ExportResult:
    """Compile a model for a target, into files in the folder `output` that need no runtime."""
    name = default_name(model, shared) if name is None else checked_name(name, shared)
    settings = Settings(
        "cpu", 1, arithmetic, kernels=as_kernels(kernels), limits=or_default(limits)
    )
    settings.open_backend()  # It says what is wrong if LLVM is missing, which these imports need.
    from lucilite.compiler.cpu.standalone.object_file import object_file
    from lucilite.tools.exporting import linking
    from lucilite.tools.exporting.planning import standalone_program
    from lucilite.tools.exporting.self_test import self_test_for

    chosen = export_target(target, cpu, read_environment().target)
    is_web = chosen.family == "wasm"
    if is_web and shared:
        raise UsageError("a shared library is for the other targets: wasm is always linked")
    if is_web or shared:
        linking.linker()  # Find out before compiling if it is missing.
    loaded = as_model(model, limits)
    choices = as_choices(shapes)
    entry = EntryPoint.of(loaded, signature, choices).with_settings(settings)
    sizes = _input_shapes(entry, choices)
    if is_web:
        linked, names = [], [f"{name}.wasm", f"{name}.d.mts", f"{name}.mjs"]
    else:
        library, loader = linking.library_name(name, chosen), f"{name}.py"
        linked, names = [library, loader], [f"{name}.o", f"{name}.h"]
    written = [*linked, *names] if shared else names
    folder = ExportFolder(output, Targets(loaded, kernels), written, stale=linked)

    with time_limit(settings.limits.timeout):
        program = standalone_program(entry, sizes, chosen)
        code = object_file(program, name, self_test_for(entry, sizes) if self_test else None)
    interface = ModelInterface.of(entry, program, name, target, self_test)
    if is_web:
        files = web_files(interface, linking.wasm_module(code), code.constants)
    else:
        files = {f"{name}.o": code.code, f"{name}.h": c_header(interface)}
    if shared:
        files[library] = linking.shared_library(code, name, chosen)
        files[loader] = python_loader(interface, library, code.fingerprint)
    return ExportResult(interface, folder.write(files))


def _input_shapes(entry: EntryPoint, choices: Sequence[ShapeChoice]) -> list[Shape]:
    """A file stores 1 for most dynamic dimensions. Only for a batch is that a useful size."""
    chosen = chosen_shapes(entry.model, choices, entry.subgraph)
    for port in (each for each in entry.inputs if each.index not in chosen):
        sizes = [*zip(port.shape, port.tensor.shape, strict=True)]
        if (DYNAMIC, 1) in (sizes[1:] or sizes):  # The only axis of a vector may be its length.
            example = ",".join("N" if size == DYNAMIC else str(size) for size in port.shape)
            cause = f"exported code has fixed shapes, and input {port} has dynamic dimensions"
            raise OptionNeededError.of(cause, f"--shape {example}", "with a size for each N")
    return [port.shape_without_data for port in entry.inputs]
