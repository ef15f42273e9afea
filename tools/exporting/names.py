"""The name that starts an export's files and symbols."""

import keyword
import os
import re
import sys
import zlib
from pathlib import Path

from lucilite.interpreter.errors import UsageError
from lucilite.models.files import split_member
from lucilite.models.source import ModelSource

_MAX_LENGTH = 100
# With `-I`, a header of one of these names would hide the C library's.
_C_HEADERS = """
    alloca assert complex ctype endian errno features fenv float inttypes limits locale math signal
    stdarg stdbool stddef stdint stdio stdlib string strings threads time unistd wchar
"""


def default_name(model: ModelSource, for_python: bool) -> str:
    """The letters and digits of the file's name. A checksum stands for any that are not ASCII."""
    path = split_member(model)[0] if isinstance(model, str | os.PathLike) else ""
    stem = Path(path.removesuffix(".gz")).stem
    words = re.findall("[A-Za-z0-9]+", stem[:_MAX_LENGTH])
    if not stem.isascii():
        words.append(f"{zlib.crc32(os.fsencode(stem)):08x}")
    name = "_".join(words)
    is_usable = name[:1].isalpha() and not _language_that_uses(name, for_python)
    return name if is_usable else "_".join(["model", *words])


def checked_name(name: str, for_python: bool) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or len(name) > _MAX_LENGTH:
        raise UsageError(
            f"the name {name!r} becomes part of C identifiers, so it must start with a letter, "
            f"and have at most {_MAX_LENGTH} ASCII letters, digits and underscores"
        )
    if language := _language_that_uses(name, for_python):
        raise UsageError(f"{name!r} already has a meaning in {language}, so choose another name")
    return name


def _language_that_uses(name: str, for_python: bool) -> str | None:
    if for_python and (keyword.iskeyword(name) or name in (*sys.stdlib_module_names, "numpy")):
        return "Python"
    return "C" if name in _C_HEADERS.split() else None
