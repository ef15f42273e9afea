"""Write out the code that a backend generated."""

import os
from collections.abc import Sequence
from pathlib import Path

from lucilite.interpreter.inspection.survey import Survey
from lucilite.models.files import write_atomically


def write_sources(surveys: Sequence[Survey], folder: str | os.PathLike[str]) -> list[str]:
    """A file for each routine or shader, named by its subgraph and its turn. Gives the names."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    names = []
    for subgraph, found in enumerate(surveys):
        sources = (source for program in found.programs for source in program.sources())
        for turn, source in enumerate(sources):
            names.append(f"{subgraph}_{turn:03}_{source.file_name}")
            write_atomically(Path(folder, names[-1]), source.text.encode())
    return names
