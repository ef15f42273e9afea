"""Read NumPy's files, and raw bytes. Nothing here loads a pickle."""

import io

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.ports import Port
from lucilite.models.element_type import Array

_SIGNATURES = (b"\x93NUMPY", b"PK\x03\x04")


def read_numpy(content: bytes) -> Array | dict[str, Array]:
    """The array of an .npy file, or the named arrays of an .npz."""
    if not content.startswith(_SIGNATURES):
        raise UsageError("it is not a file of arrays that NumPy saved")
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        return {name: array for name, array in loaded.items() if isinstance(array, np.ndarray)}
    except Exception as error:  # NumPy, zipfile and its codecs raise many kinds.
        if "allow_pickle" in str(error):
            raise UsageError(
                "it holds pickled objects, which could run any code and so are never loaded; "
                "save plain arrays of numbers or text"
            ) from None
        raise UsageError(f"it is cut off or damaged: {error}") from None


def read_raw(content: bytes, port: Port) -> Array:
    """Little-endian values of the input's own type, flat."""
    element_type = port.tensor.type
    if not element_type.is_fixed_width:
        return np.array([content], object)
    width = element_type.dtype.itemsize
    if len(content) % width:
        raise UsageError(f"its {len(content)} bytes are not a whole number of {element_type}s")
    # Bytes for a bool go through the check that they are 0 or 1.
    return np.frombuffer(content, np.uint8 if element_type.dtype == bool else element_type.dtype)
