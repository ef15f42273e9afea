"""Check where a result will go, before any time is spent on it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.inputs.base import suffix_of


def check_target(target: str, sources: Iterable[str], suffixes: Sequence[str] = ()) -> None:
    refuse_overwrite(target, sources)
    if suffixes and suffix_of(target) not in suffixes:
        raise UsageError(f"cannot write {target}: its suffix is none of {', '.join(suffixes)}")
    if not (folder := Path(target).parent).is_dir():
        raise UsageError(f"cannot write {target}: there is no folder {folder}")
    if os.path.exists(target) and not os.path.isfile(target):
        raise UsageError(f"cannot write {target}: it is there already, and is not a file")


def is_folder(target: str | None) -> bool:
    return target is not None and (os.path.isdir(target) or target.endswith(os.sep))


def refuse_overwrite(target: str | Path, sources: Iterable[str]) -> None:
    if os.path.exists(target):
        for source in sources:
            if os.path.exists(source) and os.path.samefile(source, target):
                raise UsageError(f"cannot write {target}: that would overwrite the input {source}")
