"""The decorators with which the files in `cases` declare their cases, and the list of them all."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from lucilite.kernels.registry import builtin_kernels
from lucilite.models.element_type import ElementType
from lucilite.tools.conformance import cases as cases_package
from lucilite.tools.conformance.generation.case import Case, Judge
from lucilite.tools.conformance.generation.common import USUAL
from lucilite.tools.conformance.generation.draw import Choices, Draw
from lucilite.tools.conformance.generation.judges import Numbered
from lucilite.tools.conformance.generation.special_floats import (
    SPECIAL_VALUES,
    float_inputs,
    with_special_value,
)
from lucilite.tools.conformance.support import micro_support
from lucilite.tools.device_support import OperatorSupport

# A generator takes a Draw, the operator's name and a variant, which is usually the name of a type.
# Its function name is part of each case's name, and seeds the values: renaming it changes them.
Generator = Callable[[Draw, str, Any], Case]
Decorated = TypeVar("Decorated", bound=Generator)
Variants = str | Sequence[Any]
MicroBug = str | Mapping[str, str]  # For all variants, or by variant.

_CALLED_TWICE = "float32", "int8", "uint8", "int16"


@dataclass(frozen=True)
class Recipe:
    """How to make one case."""

    operator: str
    generator: Generator
    variant: Any
    judge: Callable[[ElementType], Judge] | None = None  # Called with the variant's type.
    is_exact: bool = False  # Whether lucilite's floats must match bit for bit.
    is_large: bool = False
    refusal: str = ""  # For an invalid case: a regular expression for our error message.
    micro_bug: str = ""  # Why TFLite Micro gives a wrong result for this case, if it does.
    is_fixed: bool = False  # Whether it is an edge case, whose form does not depend on the seed.
    is_empty: bool = False
    number: int = 0  # Its position among the generator's cases for this operator.
    position: int = 0  # The same, among those of its variant.
    seed: int = 0
    special_value: str | None = None  # The name of a value that replaces one element of an input.
    is_called_twice: bool = False  # Whether a second call is added, with other input values.
    support: OperatorSupport = field(
        default_factory=OperatorSupport
    )  # See `Draw`, for this and the next.
    adjusted: Choices = field(default_factory=dict)

    @property
    def must_be_refused(self) -> bool:
        return bool(self.refusal)

    @property
    def runs_on_micro(self) -> bool:
        """Whether TFLite Micro can judge the case. It may still refuse the rank or an option."""
        if self.refusal or self.is_empty or self.special_value or self.micro_bug:
            return False
        support = micro_support(self.operator)
        return support is not None and str(self.input_type()) in support.types.split()

    @property
    def topic(self) -> str:
        prefix = "refused_" if self.must_be_refused else "empty_" if self.is_empty else ""
        return prefix + self.generator.__name__

    @property
    def name(self) -> str:
        suffix = f"_with_{self.special_value}" if self.special_value else ""
        suffix += "_twice" * self.is_called_twice
        return f"{self.operator}/{self.topic}/{self.variant}/{self.number}{suffix}"

    def make(self, choices: Choices | None = None, variation: int = 0) -> tuple[Case, Choices]:
        """Return the case and the choices behind it. Each `variation` has other random values."""
        draw = Draw(f"{self.operator} {self.topic} {self.seed}", self.number, choices, variation)
        draw.wants_empty_axis, draw.position = self.is_empty, self.position
        draw.support, draw.adjusted = self.support, self.adjusted
        case = self.generator(draw, self.operator, self.variant)
        if self.special_value:
            case = with_special_value(case, self.special_value, draw)
        if self.is_called_twice:
            case = case.with_second_call(self.operator)
        if self.judge is not None:
            case = case.judged_by(self.judge(ElementType.of(self.variant)))
        return case, draw.choices

    def input_type(self) -> ElementType | None:
        return self.make()[0].type_given_to(self.operator)


@dataclass(frozen=True)
class Fallback:
    """Cases that the cpu backend leaves to NumPy. The tests expect every other case to compile."""

    reason: str  # A regular expression, which is searched for in the plan's reason.
    pattern: str  # Matches the start of a case's name: operator/topic/variant.
    is_certain: bool

    def covers(self, case_name: str) -> bool:
        return fnmatchcase(case_name, f"{self.pattern}/*")


declared_fallbacks: list[Fallback] = []
_declared: dict[str, list[Recipe]] = {}
_undefined: list[str] = []


def cases(
    operators: str,
    variants: Variants | None = None,
    *,
    count: int = 1,
    empty: int = 0,
    exact: bool = False,
    judge: Callable[[ElementType], Judge] | None = None,
    large: bool = False,
    micro_bug: MicroBug = "",
    refusal: str = "",
    fixed: bool = False,
) -> Callable[[Decorated], Decorated]:
    """Have the decorated generator make `count` cases for each operator and variant.

    The variants default to the types that the operator's kernel declares. `empty` adds that many
    cases of the first variant with an empty tensor. The other keywords are fields of `Recipe`.
    """

    def declare(generator: Decorated) -> Decorated:
        for operator in operators.split():
            recipes = []
            for variant in declared_types(operator) if variants is None else _listed(variants):
                bug = micro_bug if isinstance(micro_bug, str) else micro_bug.get(variant, "")
                flags = exact, large, refusal, bug, fixed
                recipes += [Recipe(operator, generator, variant, judge, *flags)] * count
            recipes += [replace(each, is_empty=True) for each in recipes[:1]] * empty
            _declared.setdefault(operator, []).extend(recipes)
        return generator

    return declare


edge_cases = partial(cases, fixed=True)


def copy_cases(
    operators: str, litert: str, *, count: int = 1, empty: int = 0, micro_bug: MicroBug = ""
) -> Callable[[Decorated], Decorated]:
    """Like `cases`, for operators that only copy elements, in every type that they declare.

    `litert` lists the types that LiteRT takes; `Numbered` judges the others. Only the width of a
    type matters to these operators, so the types that are rare in models get one case each.
    """
    usual = [name for name in litert.split() if name in USUAL.split()]
    rare = [name for name in litert.split() if name not in usual]

    def declare(generator: Decorated) -> Decorated:
        exact_cases = partial(cases, exact=True, micro_bug=micro_bug)
        exact_cases(operators, usual, count=count, empty=empty)(generator)
        exact_cases(operators, rare)(generator)
        for operator in operators.split():
            others = [name for name in declared_types(operator) if name not in litert.split()]
            movable = [name for name in others if name not in ("resource", "variant")]
            exact_cases(operator, movable, judge=Numbered)(generator)
        return generator

    return declare


def refusals(
    operators: str, message: str, variants: Variants = "float32", count: int = 1
) -> Callable[[Decorated], Decorated]:
    """For a generator of invalid models or inputs, which LiteRT does not run either.

    `message` is a regular expression, which the tests search for in our error.
    """
    return cases(operators, variants, count=count, refusal=message)


def falls_back(reason: str, always: str = "", sometimes: str = "") -> None:
    """Declare which cases always fall back for this reason, and which do for some options."""
    declared_fallbacks.extend(Fallback(reason, each, True) for each in always.split())
    declared_fallbacks.extend(Fallback(reason, each, False) for each in sometimes.split())


def no_special_values(*patterns: str) -> None:
    """Leave out the special-value cases with these names, because their result is undefined."""
    _undefined.extend(patterns)


def declared_types(operator: str) -> list[str]:
    return list(map(str, builtin_kernels()[operator].types or ()))


def recipes_for(operator: str, seed: int = 0, rounds: int = 1) -> Iterator[Recipe]:
    """Each round repeats every generator, with new case numbers and so new values."""
    numbers: Counter[object] = Counter()
    for round_number in range(rounds):
        numbered = []
        for recipe in catalog()[operator]:
            kind = recipe.topic, recipe.variant
            number, position = numbers[recipe.topic], numbers[kind]
            numbered.append(replace(recipe, number=number, position=position, seed=seed))
            numbers.update([recipe.topic, kind])
        yield from numbered
        plain = [
            x for x in numbered if not (x.must_be_refused or x.is_empty or x.is_large or x.is_fixed)
        ]
        yield from _with_special_values(plain, seed + round_number)
        yield from _with_second_calls(plain)


def _with_second_calls(recipes: Sequence[Recipe]) -> Iterator[Recipe]:
    """Repeat one case of each common type with a second call, to show what a kernel keeps."""
    for dtype in _CALLED_TWICE:
        typed = (x for x in recipes if str(x.variant).partition("-")[0] == dtype and not x.judge)
        made = ((recipe, recipe.make()[0]) for recipe in islice(typed, 4))
        usable = [(x, case) for x, case in made if case.with_second_call(x.operator) is not case]
        if usable:  # With parameters among its inputs, a kernel may be made again for each call.
            recipe, _ = min(usable, key=lambda pair: len(pair[1].inputs))
            yield replace(recipe, is_called_twice=True)


def _with_special_values(recipes: Sequence[Recipe], offset: int) -> Iterator[Recipe]:
    """Repeat one float case of each topic and variant with a special value, and use each value."""
    kinds = {(each.topic, str(each.variant)): each for each in recipes}
    floats = [each for each in kinds.values() if float_inputs(each.make()[0])]
    names = list(SPECIAL_VALUES)
    for index in range(max(len(floats), len(names)) if floats else 0):
        recipe = replace(
            floats[index % len(floats)], special_value=names[(index + offset) % len(names)]
        )
        if not any(fnmatchcase(recipe.name, pattern) for pattern in _undefined):
            yield recipe


@cache
def catalog() -> dict[str, list[Recipe]]:
    for module in pkgutil.iter_modules(cases_package.__path__):
        importlib.import_module(f"{cases_package.__name__}.{module.name}")
    message = r"it has \d+ (in|out)put|has no writer|needs one that takes|its inputs' types"
    refusals(" ".join(_declared), message, "any")(wrong_number_of_operands)
    return dict(sorted(_declared.items()))


def wrong_number_of_operands(draw: Draw, name: str, variant: str) -> Case:
    """Every operator has this case: a valid one that lacks its operands, or has extra ones."""
    valid = next(x for x in _declared[name] if not (x.must_be_refused or x.is_large))
    case = valid.generator(draw, name, valid.variant)
    _, operator = case.find(name)
    if operator.inputs:
        broken = replace(operator, inputs=())
    elif operator.outputs:
        broken = replace(operator, outputs=())
    else:
        broken = replace(operator, inputs=case.graph.inputs)
    operators = tuple(broken if each is operator else each for each in case.graph.operators)
    return replace(case, judge=None).with_graph(operators=operators)


def _listed(variants: Variants) -> Sequence[Any]:
    return variants.split() if isinstance(variants, str) else variants
