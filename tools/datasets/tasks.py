"""The work for one item. Its input and output are bytes, so it can run on any machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from lucilite.interpreter.errors import UsageError
from lucilite.models.errors import LuciliteError, missing_package
from lucilite.tools.errors import UnclearModelError
from lucilite.tools.inputs.base import InputFile, StepLogger
from lucilite.tools.job import Job
from lucilite.tools.outputs.result import RunResult

# Takes the result, the name of the item and a logger. It is pickled for worker processes.
Encoder = Callable[[RunResult, str, StepLogger], bytes]


@dataclass(frozen=True)
class DatasetTask:
    name: str
    files: Sequence[InputFile]
    problem: str = ""  # Why the files could not be read.

    def failure(self, problem: str, is_model_unclear: bool = False) -> "ItemResult":
        return ItemResult(problem=f"{self.name}: {problem}", is_model_unclear=is_model_unclear)


@dataclass(frozen=True)
class ItemResult:
    content: bytes = b""
    problem: str = ""
    steps: list[str] = field(default_factory=list)
    is_model_unclear: bool = False


@dataclass(frozen=True)
class Worker:
    job: Job
    encode: Encoder
    wants_picture: bool = False

    def run(self, batch: Sequence[DatasetTask]) -> list[ItemResult]:
        return [
            ItemResult(problem=task.problem) if task.problem else self._run(task) for task in batch
        ]

    def _run(self, task: DatasetTask) -> ItemResult:
        steps: list[str] = []
        try:
            result = self.job.run(task.files, steps.append, wants_picture=self.wants_picture)
            return ItemResult(self.encode(result, task.name, steps.append), steps=steps)
        except (Exception, SystemExit) as error:  # Whatever it was, the other items may succeed.
            problem = describe(error)
            if isinstance(error, UsageError) and len(task.files) == 1 and "\n" not in problem:
                problem = error.reason  # Without the file's path, which would repeat the name.
            return task.failure(problem, isinstance(error, UnclearModelError))


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, ModuleNotFoundError):
        return missing_package(error)
    return str(error) if isinstance(error, LuciliteError) else f"{type(error).__name__}: {error}"


class WorkerPool(Protocol):
    def capacity(self) -> int:
        """How many batches may be in flight at once. With 1, nothing is read ahead."""

    def submit(self, batch: Sequence[DatasetTask]) -> Callable[[], list[ItemResult]]:
        """Start a batch, and return a function that waits for its results."""

    def close(self) -> None: ...
