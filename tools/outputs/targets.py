"""Decide whether a path may be written, before any work is done to produce its content."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lucilite.interpreter.errors import UsageError
from lucilite.models.files import PathLike, is_read_only, replaceable
from lucilite.models.graph import Model
from lucilite.tools.inputs.base import suffix_of


class Targets:
    """Protects the files that a command reads, and any other files that lucilite did not write.

    A source is a model, or the path of a file or a folder. Other values are ignored.
    """

    def __init__(self, *sources: object) -> None:
        self._sources = [path for source in sources for path in _files_of(source)]
        self._claimed: set[str] = set()

    def claim_file(self, target: PathLike, suffixes: Sequence[str]) -> None:
        """Check an output file that the user named. A wrong suffix reveals a misplaced argument."""
        self._claim(target)
        self.check_replaceable(target)
        if suffix_of(os.fspath(target)) not in suffixes:
            raise _write_error(target, f"its suffix is none of {', '.join(suffixes)}")
        if not os.path.isdir(folder := os.path.dirname(os.path.realpath(target))):
            raise _write_error(target, f"there is no folder {folder}")
        _check_parent(target)

    def claim_folder(self, target: PathLike) -> None:
        """Check an output folder, which need not exist. Call `check_in_folder` for each file."""
        self._claim(target)
        _check_parent(Path(target, "file"), shown=target)

    def check_in_folder(self, file: PathLike, is_ours: bool) -> None:
        """`is_ours` says whether the folder's own record shows that lucilite wrote the file."""
        if os.path.lexists(file):
            self.check_replaceable(file)
            if not is_ours:
                raise _write_error(
                    file,
                    "that would overwrite a file that is not an unchanged earlier result; "
                    "remove it, or choose another folder",
                )
        _check_parent(file)

    def check_replaceable(self, target: PathLike) -> None:
        refuse_overwrite(target, self._sources)
        try:
            replaceable(target)
        except OSError as error:
            raise _write_error(target, error.strerror) from None

    def _claim(self, target: PathLike) -> None:
        if not os.fspath(target):
            raise UsageError("the name of an output is empty")
        if (path := os.path.realpath(target)) in self._claimed:
            raise UsageError(f"two options both name {target}; give each a path of its own")
        self._claimed.add(path)


def is_folder(target: str | None) -> bool:
    return target is not None and (os.path.isdir(target) or target.endswith(("/", os.sep)))


def refuse_overwrite(target: PathLike, sources: Iterable[str]) -> None:
    if os.path.exists(target):
        for source in sources:
            if os.path.exists(source) and os.path.samefile(source, target):
                raise _write_error(target, f"that would overwrite the input {source}")


def _files_of(source: object) -> Iterator[str]:
    if isinstance(source, Model):
        yield from source.source_files
    elif isinstance(source, str | os.PathLike) and os.path.isdir(source):
        # An HTML file is never an input, so a report may be kept beside the dump that it describes.
        yield from (str(x) for x in Path(source).rglob("*") if suffix_of(x.name) != ".html")
    elif isinstance(source, str | os.PathLike):
        yield os.fspath(source)


def _check_parent(target: PathLike, shown: PathLike | None = None) -> None:
    """The nearest existing parent must be a writable folder."""
    parent = os.path.dirname(os.path.realpath(target))
    while not os.path.lexists(parent):
        parent = os.path.dirname(parent)
    if not os.path.isdir(parent):
        raise _write_error(shown or target, f"{parent} is not a folder")
    if is_read_only(parent):
        raise _write_error(shown or target, f"the folder {parent} is read-only")


def _write_error(target: PathLike, cause: str | None) -> UsageError:
    return UsageError(f"cannot write {target}: {cause}")
