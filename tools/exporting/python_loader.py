"""Write the Python module that calls an exported shared library."""

from collections.abc import Sequence

from lucilite.kernels.memory import ALIGNMENT
from lucilite.kernels.numerics.narrow_floats import NARROW_FLOATS
from lucilite.models.element_type import ElementType
from lucilite.tools.exporting.interface import ExportedTensor, ModelInterface

_SELF_TEST = '''
    def self_test(self):
        """Whether a stored input gives the right outputs. It resets the state."""
        with self._lock:
            return _library.{name}_self_test(self._arena) == 0
'''


def python_loader(interface: ModelInterface, library: str) -> bytes:
    return interface.filled(
        "loader.py.in",
        library=library,
        alignment=ALIGNMENT,
        inputs=_described(interface.inputs),
        outputs=_described(interface.outputs),
        checks=ascii(interface.checks),
        self_test=_SELF_TEST.format(name=interface.name) * interface.has_self_test,
    )


def _described(tensors: Sequence[ExportedTensor]) -> str:
    def dtype(tensor: ExportedTensor) -> str:
        is_beyond_numpy = tensor.type in NARROW_FLOATS and tensor.type is not ElementType.FLOAT16
        return tensor.storage if is_beyond_numpy else tensor.type.dtype.name

    lines = (f"    {each.as_dict() | {'dtype': dtype(each)}!a},\n" for each in tensors)
    return f"[\n{''.join(lines)}]"
