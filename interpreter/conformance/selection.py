"""Which operators and cases a run takes in."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from lucilite.interpreter.conformance.catalog import Recipe, catalog, recipes_for
from lucilite.interpreter.conformance.on_micro import is_for_micro
from lucilite.interpreter.errors import UsageError
from lucilite.kernels.base import Arithmetic
from lucilite.models.element_type import ElementType


@dataclass(frozen=True)
class Selection:
    seed: int
    rounds: int
    arithmetic: Arithmetic
    large: bool
    types: Sequence[ElementType]
    only: Sequence[str]
    skip: Sequence[str]

    def recipes(self, operator: str) -> list[Recipe]:
        return list(filter(self._takes, recipes_for(operator, self.seed, self.rounds)))

    def _takes(self, recipe: Recipe) -> bool:
        if (recipe.is_large and not self.large) or _is_named(recipe, self.skip):
            return False
        if self.arithmetic == "micro" and not is_for_micro(recipe):
            return False
        if self.only and not _is_named(recipe, self.only):
            return False
        return not self.types or recipe.input_type() in self.types


def known_operators(names: Iterable[str]) -> list[str]:
    """The catalog's spelling of each name, which may be given in any case."""
    spellings = {name.upper(): name for name in catalog()}
    for name in names:
        if name.upper() not in spellings:
            close = [spellings[x] for x in difflib.get_close_matches(name.upper(), spellings)]
            hint = f"; there are for {', '.join(close)}" if close else ""
            raise UsageError(f"there are no cases for an operator {name!r}{hint}")
    return list(dict.fromkeys(spellings[name.upper()] for name in names))


def _is_named(recipe: Recipe, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(recipe.name, pattern) for pattern in patterns)
