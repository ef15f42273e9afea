"""The shapes of seeded inputs.

A file stores 1 for a free axis. A picture of one pixel would show little of a kernel, and a
reflecting pad refuses it.
"""

from contextlib import suppress
from dataclasses import replace

from lucilite.interpreter.ports import FREE, EntryPoint, Port
from lucilite.interpreter.runtime import Runtime
from lucilite.interpreter.settings import Settings
from lucilite.models.errors import LuciliteError
from lucilite.models.graph import Shape

# Strides and blocks often need a multiple of 3, or of a higher power of 2.
_SIZES = (16, 48, 64)


def trial_shapes(entry: EntryPoint, settings: Settings) -> list[Shape]:
    """Free axes, but for the batch, get the first size that the model takes; else the file's."""
    stored = [_sized(port, 1) for port in entry.inputs]
    for size in _SIZES:
        shapes = [_sized(port, size) for port in entry.inputs]
        if shapes == stored:
            break
        with suppress(LuciliteError):
            runtime = Runtime(entry.model, replace(settings, backend="reference"))
            if not any(0 in shape for shape in runtime.output_shapes(entry.subgraph, shapes) or ()):
                return shapes
    return stored


def _sized(port: Port, size: int) -> Shape:
    if FREE not in port.shape:
        return port.shape
    axes = enumerate(zip(port.shape, port.tensor.shape, strict=True))
    return tuple(size if axis and pair == (FREE, 1) else pair[1] for axis, pair in axes)
