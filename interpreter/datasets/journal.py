"""The record of finished items, which lets a run go on after an interrupt or a kill."""

import hashlib
import os
import sqlite3
from dataclasses import fields
from pathlib import Path
from typing import Self

from lucilite.interpreter.datasets.database import connect
from lucilite.interpreter.errors import UsageError
from lucilite.interpreter.job import Job

VERSION = 1


def fingerprint(job: Job, model_path: str, *choices: object) -> str:
    """Of all that decides the results. Defaults are left out, so that new options change none."""
    with open(model_path, "rb") as model:
        digest = hashlib.file_digest(model, "sha256")
    chosen = sorted(
        (field.name, repr(getattr(options, field.name)))
        for options in (job.input_options, job.output_options)
        for field in fields(options)
        if getattr(options, field.name) != field.default
    )
    shapes = [port.shape for port in job.entry.inputs]
    digest.update(ascii((job.entry.subgraph, shapes, chosen, choices)).encode())
    return digest.hexdigest()


class Journal:
    """Each item is committed as it ends. The file is locked for as long as it is open."""

    def __init__(self, path: Path, job: str, resume: bool) -> None:
        try:
            self._database = _open(path, job, resume)
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise UsageError(f"another run is writing there: {path} is locked") from None
            raise UsageError(f"cannot use {path}: {error}; remove it to start over") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def stamp(self, name: str) -> str | None:
        """That of the item's files when it was done; None if it never was."""
        row = self._execute("SELECT stamp FROM done WHERE name = ?", name).fetchone()
        return None if row is None else str(row[0])

    def content(self, name: str) -> bytes | None:
        row = self._execute("SELECT content FROM done WHERE name = ?", name).fetchone()
        return None if row is None else bytes(row[0])

    def record(self, name: str, stamp: str, content: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO done VALUES (?, ?, ?)", name, stamp, content)

    def forget(self, name: str) -> None:
        self._execute("DELETE FROM done WHERE name = ?", name)

    def _execute(self, statement: str, name: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(statement, (os.fsencode(name), *values))


def _open(path: Path, job: str, resume: bool) -> sqlite3.Connection:
    database = connect(path)
    try:
        database.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL;
            PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"""
        )
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if not (resume and version):
            _start(database, job)
        elif version != VERSION:
            raise UsageError(f"{path} is of version {version}; this lucilite reads {VERSION}")
        elif database.execute("SELECT fingerprint FROM job").fetchone() != (job,):
            raise UsageError(
                "the earlier run had another model or other options; "
                "give the same ones, or leave out --resume to start over"
            )
    except BaseException:
        database.close()
        raise
    return database


def _start(database: sqlite3.Connection, job: str) -> None:
    database.executescript(
        f"""BEGIN; DROP TABLE IF EXISTS job; DROP TABLE IF EXISTS done;
        CREATE TABLE job (fingerprint); CREATE TABLE done (name PRIMARY KEY, stamp, content);
        PRAGMA user_version = {VERSION};"""
    )
    database.execute("INSERT INTO job VALUES (?)", (job,))
    database.execute("COMMIT")
