"""The work for one item. It takes bytes and gives bytes, so it can be done anywhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from lucilite.interpreter.inputs.base import InputFile, Report
from lucilite.interpreter.job import Job
from lucilite.interpreter.outputs.result import Result
from lucilite.models.errors import LuciliteError

Encoder = Callable[[Result, str, Report], bytes]  # Given the item's name, too. It must pickle.


@dataclass(frozen=True)
class Task:
    name: str
    files: Sequence[InputFile]
    problem: str = ""  # Why the files could not be read.


@dataclass(frozen=True)
class Outcome:
    content: bytes = b""
    problem: str = ""
    guesses: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Worker:
    job: Job
    encode: Encoder

    def run(self, batch: Sequence[Task]) -> list[Outcome]:
        return [
            Outcome(problem=task.problem) if task.problem else self._run(task) for task in batch
        ]

    def _run(self, task: Task) -> Outcome:
        guesses: list[str] = []
        try:
            result = self.job.run(task.files, guesses.append)
            return Outcome(self.encode(result, task.name, guesses.append), guesses=guesses)
        except (LuciliteError, MemoryError) as error:
            problem = str(error) or "there is not enough memory"
            return Outcome(problem=problem if task.name in problem else f"{task.name}: {problem}")


class Pool(Protocol):
    def capacity(self) -> int:
        """How many batches to have under way. With 1, nothing is read ahead."""

    def submit(self, batch: Sequence[Task]) -> Callable[[], list[Outcome]]:
        """Start a batch, and give the function that waits for it."""

    def close(self) -> None: ...
