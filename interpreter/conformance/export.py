"""Write cases as files, for tests that run elsewhere."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from lucilite.interpreter.conformance import c_source
from lucilite.interpreter.conformance.case import Case
from lucilite.interpreter.conformance.description import Description
from lucilite.interpreter.conformance.npy import to_npy
from lucilite.interpreter.conformance.rescaling import Rescaling
from lucilite.interpreter.conformance.trial import Trial
from lucilite.models.files import write_atomically
from lucilite.models.loader import load_model
from lucilite.models.writer import serialize_model

EXPORT_VERSION = 1


class Exporter:
    """A folder for each case. The lists of them come last, and name only what is whole."""

    def __init__(self, folder: str | os.PathLike[str], seed: int, arithmetic: str) -> None:
        self._folder = Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._about = {"version": EXPORT_VERSION, "seed": seed, "arithmetic": arithmetic}
        self._entries: list[dict[str, Any]] = []
        self._folders_with_c: dict[str, list[str]] = defaultdict(list)

    def add(self, trial: Trial, name: str) -> None:
        expected, judge, operator = trial.expected, trial.judge, trial.recipe.operator
        if judge and expected is None:
            return
        shaped = trial.case.with_output_shapes(expected[0]) if expected else trial.case
        content = serialize_model(shaped.model)
        case = Case(load_model(content), shaped.inputs, shaped.later_inputs)  # As the file has it.
        files = {"model.tflite": content}
        for side, calls in (("input", case.calls), ("output", expected or [])):
            for call, arrays in enumerate(calls):
                prefix = f"call{call}_{side}" if call else side
                files |= {f"{prefix}{at}.npy": to_npy(x) for at, x in enumerate(arrays)}

        description = Description.of(case, operator, expected)
        rescaling = Rescaling.of(description) if expected else Rescaling()
        entry = {
            "name": name,
            "folder": f"{operator}/{'_'.join(name.split('/')[1:])}",
            "must_be_refused": judge is None,
            "is_beyond_litert": trial.is_beyond_litert,
            "judge": judge and judge.name,
            "calls": len(case.calls),
        }
        if not trial.recipe.is_large:  # As C, a frame of video would take gigabytes.
            files["case.h"] = c_source.case_header(entry, description, rescaling, content).encode()
            self._folders_with_c[operator].append(str(entry["folder"]))
        for file, data in files.items():
            self._write(f"{entry['folder']}/{file}", data)
        self._entries.append(entry | description.as_dict() | rescaling.as_dict())

    def finish(self) -> None:
        self._write(c_source.TYPES_FILE, c_source.types_header(EXPORT_VERSION).encode())
        for operator, folders in self._folders_with_c.items():
            self._write(f"{operator}/cases.h", c_source.list_header(operator, folders).encode())
        listing = json.dumps(self._about | {"cases": self._entries}, indent=1)
        self._write("cases.json", listing.encode())

    def _write(self, relative: str, content: bytes) -> None:
        path = self._folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
