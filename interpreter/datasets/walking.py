"""Find the files that a folder or a glob stands for, without holding a folder's names."""

import fnmatch
import glob
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from lucilite.interpreter.inputs.base import suffix_of
from lucilite.interpreter.inputs.sources import JSON_SUFFIXES, Word

Skip = Callable[[str], bool]


@dataclass(frozen=True)
class Argument:
    """What a user gave for one input: a file that all items share, or a file for each."""

    input_name: str | None
    paths: tuple[str, ...]

    @property
    def varies(self) -> bool:
        return len(self.paths) > 1 or os.path.isdir(self.paths[0]) or _is_glob(self.paths[0])


def group_words(words: Sequence[Word], input_count: int) -> list[Argument]:
    """A shell turns a glob into many words. Those go together, where no other reading is left."""
    named = [Argument(name, (path,)) for name, path in words if name is not None]
    unnamed = tuple(path for name, path in words if name is None)
    left = input_count - len(named)
    may_name_inputs = all(suffix_of(path) in (".npz", *JSON_SUFFIXES) for path in unnamed)
    if len(unnamed) > left > 0 and (left == 1 or may_name_inputs):
        return [Argument(None, unnamed), *named]
    return [Argument(name, (path,)) for name, path in words]


def base_of(path: str) -> str:
    """The folder that the names of the files are relative to."""
    if _is_glob(path):
        return os.path.abspath(Path(*takewhile(lambda p: not glob.has_magic(p), Path(path).parts)))
    return os.path.abspath(path if os.path.isdir(path) else os.path.dirname(path))


def files_of(path: str, skip: Skip) -> Iterator[str]:
    """In no order. Folders are entered, but not through links, which could lead in circles."""
    if os.path.isdir(path):
        yield from _scan(path, "*", skip)
    elif _is_glob(path):
        folders, pattern = os.path.split(path.rstrip(os.sep))
        for folder in glob.iglob(os.path.join(folders or ".", ""), recursive=True):
            yield from _scan(folder, pattern, skip)
    else:
        yield path


def _is_glob(path: str) -> bool:
    return glob.has_magic(path) and not os.path.exists(path)


def _scan(folder: str, pattern: str, skip: Skip) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name.lower()  # So that *.jpg finds a camera's .JPG too.
            if name.startswith(".") or not fnmatch.fnmatch(name, pattern.lower()):
                continue
            if skip(entry.path):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _scan(entry.path, "*", skip)
            elif os.path.isfile(entry) or not os.path.exists(entry):  # A broken link is reported.
                yield entry.path
