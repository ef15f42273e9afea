"""Write the Python module that calls an exported shared library."""

from collections.abc import Sequence

from lucilite.kernels.memory import ALIGNMENT
from lucilite.tools.exporting.interface import ExportedTensor, ModelInterface, numpy_dtype

_SELF_TEST = '''
    def self_test(self):
        """Whether a stored input gives the right outputs. It resets the state."""
        with self._lock:
            return _library.{name}_self_test(self._arena) == 0
'''


def python_loader(interface: ModelInterface, library: str, fingerprint: str) -> bytes:
    return interface.filled(
        "loader.py.in",
        library=library,
        fingerprint=fingerprint,
        alignment=ALIGNMENT,
        inputs=_described(interface.inputs),
        outputs=_described(interface.outputs),
        checks=ascii(interface.guards),
        self_test=interface.for_self_test(_SELF_TEST),
    )


def _described(tensors: Sequence[ExportedTensor]) -> str:
    described = (each.as_dict() | {"dtype": numpy_dtype(each.type).name} for each in tensors)
    lines = (f"    {each!a},\n" for each in described)
    return f"[\n{''.join(lines)}]"
