"""Write a file whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write, which takes the path's place only if all goes well."""
    target = Path(path).resolve()
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def remove_partial_files(folder: Path) -> None:
    """Those that a killed process left. `Path.rglob` would hold all of a folder's names."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                remove_partial_files(Path(entry))
            elif re.fullmatch(r"\.[0-9a-f]{16}\.partial", entry.name):
                os.unlink(entry)
