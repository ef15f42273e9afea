"""Write values as C source."""

import re

_NEEDS_ESCAPE = re.compile(rb"[^\w .,:/+-]")


def c_string(text: str | bytes) -> str:
    """A string literal. Whatever the text holds, it stays text."""
    raw = text.encode() if isinstance(text, str) else text
    # An octal escape ends after three digits, whatever follows it.
    escaped = _NEEDS_ESCAPE.sub(lambda found: b"\\%03o" % ord(found[0]), raw)
    return f'"{escaped.decode()}"'


def c_type(dtype: str) -> str:
    """For the name of a NumPy integer type, float32 or float64."""
    return {"float32": "float", "float64": "double"}.get(dtype, f"{dtype}_t")
