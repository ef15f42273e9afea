"""Write an export's files to a folder that may also hold the user's own files.

The header, or the JavaScript module, ends with a checksum of each file of its export. A later
export replaces or removes only the files that still match.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from lucilite.models.files import PathLike
from lucilite.tools.outputs.folders import OutputFolder
from lucilite.tools.outputs.targets import Targets

_RECORD = b"/* Checksums of the exported files: "


class ExportFolder:
    """The last of the `written` files gets the checksums. `stale` files go, if they are ours."""

    def __init__(
        self, path: PathLike, targets: Targets, written: list[str], stale: Collection[str]
    ) -> None:
        self._path, self._written = Path(path), written
        self._record = self._content(written[-1]).partition(_RECORD)[2]
        names = [*written, *filter(self._is_ours, stale)]
        self._folder = OutputFolder(path, targets, "|".join(map(re.escape, names)), self._is_ours)

    def write(self, files: Mapping[str, bytes]) -> list[Path]:
        checksums = b" ".join(_checksum(files[name]) for name in self._written)
        record = _RECORD + checksums + b" */\n"
        with self._folder.replacing() as write:
            for name in self._written:
                write(name, files[name] + record if name == self._written[-1] else files[name])
        return [self._path / name for name in reversed(self._written)]

    def _is_ours(self, name: str) -> bool:
        content = re.sub(re.escape(_RECORD) + rb"[\w ]+\*/\r?\n\Z", b"", self._content(name))
        return _checksum(content) in self._record

    def _content(self, name: str) -> bytes:
        return (self._path / name).read_bytes() if (self._path / name).is_file() else b""


def _checksum(content: bytes) -> bytes:
    """It ignores line endings, which git may change."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12].encode()
