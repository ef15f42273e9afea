"""Check an external runtime through a command that reads a model and input files."""

import math
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lucilite.interpreter.errors import UsageError
from lucilite.models.element_type import Array, ElementType
from lucilite.models.errors import ModelError
from lucilite.models.format.encoding import decode_values, encode_values
from lucilite.models.writer import serialize_model
from lucilite.tools.child_processes import crash_cause, kill_with_children, split_command
from lucilite.tools.conformance.generation.case import Case, Results
from lucilite.tools.conformance.subjects import SubjectCrashedError, SubjectRefusedError
from lucilite.tools.conformance.vectors.npy import from_npy, to_npy


class CommandSubject:
    """Runs the command once for each case, so it sees only the first call of a stateful case."""

    name = "command"

    def __init__(self, command: str | Sequence[str], timeout: float) -> None:
        try:
            words = split_command(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise UsageError(f"cannot read the command {command!r}: {error}") from None
        if not words or not (program := shutil.which(words[0])):
            raise UsageError(f"the command {command!r} names no program that can be run")
        words[0] = program  # Windows itself would not find a .bat file by its stem.
        has_placeholders = any("{model}" in word for word in words)
        self._words = words if has_placeholders else [*words, "{model}", "{inputs}", "{outputs}"]
        self._timeout = timeout

    def is_ours(self, operator: str) -> bool:
        return False

    def declares(self, operator: str, element_type: ElementType | None) -> bool:
        return True

    def run(self, case: Case, operator: str, expected: Results | None) -> Results:
        case = case.with_output_shapes(expected[0]) if expected else case
        with tempfile.TemporaryDirectory(prefix="lucilite-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            (folder / "model.tflite").write_bytes(serialize_model(case.model))
            for at, (index, x) in enumerate(zip(case.graph.inputs, case.inputs, strict=True)):
                raw = encode_values(x, case.graph.tensors[index].type)
                (folder / f"input{at}.npy").write_bytes(to_npy(x))
                (folder / f"input{at}.bin").write_bytes(raw)
            self._execute(self._filled_in(folder, case), folder / "log")
            outputs = [case.graph.tensors[index] for index in case.graph.outputs if expected]
            paths = (folder / f"output{at}" for at in range(len(outputs)))
            return [[_read(p, x.type, x.shape) for p, x in zip(paths, outputs, strict=True)]]

    def _filled_in(self, folder: Path, case: Case) -> list[str]:
        counts = {"input": len(case.inputs), "output": len(case.graph.outputs)}
        lists = {
            f"{{{prefix}{side}s}}": [str(folder / f"{side}{at}{suffix}") for at in range(count)]
            for side, count in counts.items()
            for prefix, suffix in (("", ".npy"), ("raw_", ".bin"))
        }
        model = str(folder / "model.tflite")
        words = (w.replace("{model}", model).replace("{folder}", str(folder)) for w in self._words)
        return [each for word in words for each in lists.get(word, [word])]

    def _execute(self, words: list[str], log: Path) -> None:
        with log.open("wb") as sink:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
            )
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            raise SubjectCrashedError(f"it did not end in {self._timeout:g} seconds") from None
        finally:
            if process.returncode is None:
                kill_with_children(process)
        last_line = log.read_bytes()[-300:].decode(errors="replace").strip().rpartition("\n")[2]
        detail = f": {last_line}" if last_line else ""
        if cause := crash_cause(status):
            raise SubjectCrashedError(f"it crashed with {cause}{detail}")
        if status:
            raise SubjectRefusedError(f"exit status {status}{detail}")


def _read(stem: Path, element_type: ElementType, shape: tuple[int, ...]) -> Array:
    npy, raw = stem.with_suffix(".npy"), stem.with_suffix(".bin")
    if not (npy.exists() or raw.exists()):
        raise SubjectCrashedError(f"it wrote neither {npy.name} nor {raw.name}")
    try:
        if npy.exists():
            return from_npy(npy.read_bytes(), element_type)
        content = raw.read_bytes()
        values = decode_values(np.frombuffer(content, np.uint8), element_type, math.prod(shape))
    except (EOFError, ModelError, OSError, ValueError) as error:
        raise SubjectCrashedError(f"its {stem.name} cannot be read: {error}") from None
    if len(content) != (size := len(encode_values(values, element_type))):
        raise SubjectCrashedError(f"its {raw.name} has {len(content)} bytes, not {size}")
    return values.reshape(shape)
