"""Object code kept on disk between runs. Whatever goes wrong here only costs time."""

import contextlib
import hashlib
import os
import sys
from functools import cache
from pathlib import Path

from lucilite.models.files import write_atomically

MAX_BYTES = 2**26
_DIGEST_BYTES = hashlib.sha256().digest_size
_PRUNE_EVERY = 64  # Writes, counted within a process and starting with its first.


class CodeCache:
    """An entry is a digest of its name and its code, followed by the code."""

    def __init__(self) -> None:
        self._writes = 0

    def read(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if path := _path(key):
                entry = path.read_bytes()
                if entry[:_DIGEST_BYTES] == _digest(path, entry[_DIGEST_BYTES:]):
                    with contextlib.suppress(OSError):
                        os.utime(path)
                    return entry[_DIGEST_BYTES:]
        return None

    def write(self, key: str, code: bytes) -> None:
        with contextlib.suppress(OSError):
            if path := _path(key):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(path, _digest(path, code) + code)
                if self._writes % _PRUNE_EVERY == 0:
                    _prune(path.parent)
                self._writes += 1


def cache_folder() -> Path | None:
    """`LUCILITE_CACHE`, where "off" turns the cache off; by default, the user's cache folder."""
    setting = os.environ.get("LUCILITE_CACHE")
    if setting is not None:
        return None if setting.lower() in ("", "0", "off", "false", "none") else Path(setting)
    variable, fallback = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    base = Path(os.environ.get(variable) or os.path.expanduser(fallback))
    return base / "lucilite" if base.is_absolute() else None


def _path(key: str) -> Path | None:
    folder = cache_folder()
    name = hashlib.sha256(_generator_digest() + key.encode()).hexdigest()[:40]
    return folder / f"{name}.code" if folder else None


def _digest(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@cache
def _generator_digest() -> bytes:
    """Code depends on the sources that generate it, so any change to them starts afresh."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), here.parent / "window.py", here.parent / "primitives.py"]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()


def _prune(folder: Path) -> None:
    """Drop the entries that were used longest ago, until the rest fit."""
    entries = [(path.stat(), path) for path in folder.glob("*.code")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
