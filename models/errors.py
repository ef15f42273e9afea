"""The root of lucilite's errors, those about a model file, and the commands that errors advise."""

import re
import shlex
import sys
from functools import cached_property
from importlib.util import find_spec
from typing import Self

# As in pyproject.toml. lucilite is on no package index, so a hint names an extra's own packages.
EXTRAS = {
    "dask": ["distributed>=2024.1"],
    "export": ["ziglang>=0.17,<0.18"],
    "gpu": ["wgpu>=0.33,<0.34"],
    "graph": ["fast-sugiyama>=0.5.3,<0.6"],
    "media": ["av>=18", "pillow-heif>=1"],
    "micro": ["tflite-micro==0.dev20261023182759"],
    "validate": ["ai-edge-litert==2.4.1"],
}


class LuciliteError(Exception):
    """Base of every error that lucilite raises on purpose. Its facts are fields too."""

    subgraph: int | None = None
    operator: int | None = None  # Its index in the subgraph.
    tensor: str | None = None  # Its name.

    def __init__(self, *args: object, **fields: object) -> None:
        super().__init__(*args)
        vars(self).update(fields)

    @cached_property
    def reason(self) -> str:
        """Why, without where. An error that says where is given this as a field."""
        return self.summary

    @cached_property
    def summary(self) -> str:
        """The message's first line."""
        return str(self).partition("\n")[0]

    def restated(self, message: str, **fields: object) -> Self:
        """An error of the same type and with the same facts, except for these."""
        facts = {**vars(self), "reason": self.reason, **fields}
        facts.pop("summary", None)
        return type(self)(message, **facts)

    def prefixed(self, prefix: str) -> Self:
        return self.restated(f"{prefix}{self}")


class ModelError(LuciliteError, ValueError):
    """A model cannot be read, written or built as it stands."""


class LimitError(ModelError, RuntimeError):
    """A model needs more memory, time or anything else than its `Limits` allow."""


class ModelWarning(UserWarning):
    """A model breaks a rule of the format, in a way that has one sensible reading."""

    litert_refusal: str | None = None  # The fault, if LiteRT refuses the model because of it.


def newer_than_known(part: str) -> ModelError:
    return ModelError(f"{part} is newer than lucilite knows, and may change the results")


def install_hint(extra: str, *requirements: str) -> str:
    """Completes "... needs". Name requirements only if a part of the extra is enough."""
    return f"the extra {extra!r}: {install_command(*requirements or EXTRAS[extra])}"


def missing_package(error: ModuleNotFoundError) -> str:
    """A message for a dependency that was left out, as `pip install --no-deps` allows."""
    module = (error.name or "").partition(".")[0]
    if module not in ("flatbuffers", "PIL", "platformdirs", "tqdm"):
        return str(error)  # Another package of that name might be a stranger's.
    package = module.replace("PIL", "Pillow")
    return f"this needs {package}: {install_command(package)}"


def install_command(*arguments: str) -> str:
    """How to add packages to the Python that is running, which may not be the shell's."""
    if getattr(sys, "frozen", False):
        return "import it in this program's script, and freeze the program again"
    words = [sys.executable, "-m", "pip", "install"]
    if find_spec("pip") is None:  # As in the environments that uv makes.
        words = ["uv", "pip", "install", "--python", sys.executable]
    return " ".join(map(shell_quoted, (*words, *arguments)))


def shell_quoted(word: str) -> str:
    """A word for a command that the user will paste. To cmd.exe, single quotes are just text."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=:./\\-]+", word):  # PowerShell would not run a program in quotes.
        return word
    # Inside quotes, a quote is doubled, and so are the backslashes before one.
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) + '"'
