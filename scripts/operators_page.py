"""Generate the page of operators, and refresh the registry's index. Run it with `python -m`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from lucilite.interpreter.plan import FOLDED, REFERENCE
from lucilite.kernels.bases.weighted import WeightedKernel
from lucilite.kernels.registry import builtin_kernels
from lucilite.kernels.type_groups import FIXED_WIDTH, MOVABLE
from lucilite.models.files import write_atomically
from lucilite.models.format.schema import is_builtin
from lucilite.tools.conformance.generation.catalog import (
    Recipe,
    catalog,
    declared_types,
    recipes_for,
)
from scripts.operator_index import write_index
from scripts.placement import DryBackend, dry_backends

_GROUPS = {"any": list(map(str, MOVABLE)), "any but string": list(map(str, FIXED_WIDTH))}
_DRAWS = 4

_INTRODUCTION = """\
# Operators

lucilite has kernels for {builtin} builtin operators, including all that LiteRT 2.4.1 registers, and
for {custom} custom ones. [`lucilite conform`](conform.md) compares each, in each of its types, with
LiteRT or TFLite Micro, or with its definition if neither has it. To add or replace one, see
[Write a kernel](write-a-kernel.md).

This page is generated from the kernels and their cases, and CI checks that it is current. After
adding or changing an operator, run:

```console
python -m scripts.operators_page docs/operators.md
```

## Types and backends

| Column | Meaning |
|---|---|
| Types | The types of the operator's data input. The `reference` backend runs all of them. |
| Beyond LiteRT | The types that LiteRT's reference kernels misread, or that they refuse when \
called from Python. They are checked \
[in another way](conform.md#where-expected-results-come-from). |
| `cpu`, `gpu` | The types for which the backend generates code. The operator can still fall back \
to its NumPy kernel for some options, or if its weights or indices are runtime inputs; \
`lucilite inspect` shows when. "folded" means that the result is computed once, while planning. |
| Micro | The types in which `arithmetic="micro"` is compared with TFLite Micro. |

An empty cell means no type, and "all" means all those under Types.

A [float16](validating.md#float16) operator computes in float32, and rounds its result.
Convolutions, matrix products, pools, reductions and activations that take float16 also take any mix
of float16 and float32 operands.
"""


def support_page() -> str:
    names = sorted(builtin_kernels())
    if lacking := sorted(set(names) - set(catalog())):
        sys.exit(f"write the cases of {', '.join(lacking)} in tools/conformance/cases/ first")
    builtin = sum(map(is_builtin, names))
    backends = dry_backends()
    header = "Operator", "Types", "Beyond LiteRT", *(f"`{x.name}`" for x in backends), "Micro"
    bugs = dict.fromkeys((x.operator, x.micro_bug) for name in names for x in catalog()[name])
    bug_rows = ((name, _sentence(bug)) for name, bug in bugs if bug)
    sections = [
        _INTRODUCTION.format(builtin=builtin, custom=len(names) - builtin),
        _table(header, (_row(name, backends) for name in names)),
        "## Operators that run on NumPy\n",
        "The `cpu` backend never compiles these. `get_plan()` gives the same reasons.\n",
        _table(("Operator", "Reason"), _never_compiled(names, backends[0])),
        "## Weights\n\nThe weight types that each operator takes, for each type of its input.\n",
        _table(("Operator", "Input", "Weights"), _weights(names)),
        "## Differences from LiteRT\n\nThese are in addition to the extra types listed above.\n",
        _differences(names),
        "## Differences from TFLite Micro\n",
        'TFLite Micro has these bugs. `arithmetic="micro"` does not reproduce them.\n',
        _table(("Operator", "TFLite Micro"), bug_rows),
    ]
    return "\n".join(sections)


def _row(name: str, backends: Sequence[DryBackend]) -> list[str]:
    declared, by_type = declared_types(name), defaultdict(list)
    for recipe in filter(_is_plain, recipes_for(name)):
        by_type[str(recipe.input_type())].append(recipe)
    beyond = [each for each in declared if all(x.make()[0].judge for x in by_type[each])]
    on_micro = [each for each in declared if any(x.runs_on_micro for x in by_type[each])]
    group = next((label for label, types in _GROUPS.items() if set(types) <= set(declared)), "")
    listed = [group] * bool(group) + [x for x in declared if x not in _GROUPS.get(group, ())]
    return [
        name,
        ", ".join(listed),
        _subset(beyond, declared),
        *(_placement(name, by_type, backend) for backend in backends),
        _subset(on_micro, declared),
    ]


def _placement(name: str, by_type: dict[str, list[Recipe]], backend: DryBackend) -> str:
    found, places = [], set()
    for element_type, recipes in by_type.items():
        # Every type gets the same few case numbers, so that chance cannot favour one type.
        one_of_each = {(each.topic, str(each.variant)): each for each in recipes}.values()
        for recipe, number in product(one_of_each, range(_DRAWS)):
            case = replace(recipe, number=number).make()[0]
            places |= (placed := {each.backend for each in backend.place(case, name)})
            if backend.name in placed:
                found.append(element_type)
                break
    return FOLDED if places == {FOLDED} else _subset(found, declared_types(name))


def _never_compiled(names: Sequence[str], cpu: DryBackend) -> Iterable[Sequence[str]]:
    operators: dict[str, list[str]] = defaultdict(list)
    for name in names:
        reasons: Counter[str] = Counter()
        plain = filter(_is_plain, recipes_for(name))
        for placement in (x for recipe in plain for x in cpu.place(recipe.make()[0], name)):
            if placement.backend == cpu.name:
                break
            if placement.backend == REFERENCE and placement.reason:
                reasons[placement.reason] += 1
        else:
            for reason, _ in reasons.most_common(1):
                operators[reason].append(name)
    return ((", ".join(group), _sentence(reason)) for reason, group in operators.items())


def _is_plain(recipe: Recipe) -> bool:
    return not (
        recipe.must_be_refused
        or recipe.is_large
        or recipe.is_empty
        or recipe.special_value
        or recipe.is_fixed
        or recipe.is_called_twice
    )


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _subset(chosen: Sequence[str], declared: Sequence[str]) -> str:
    """List the chosen types, or the others if that is shorter."""
    inside = [each for each in declared if each in chosen]
    outside = [each for each in declared if each not in chosen]
    if inside and not outside:
        return "all"
    return f"all but {', '.join(outside)}" if len(outside) + 1 < len(inside) else ", ".join(inside)


def _weights(names: Sequence[str]) -> Iterable[Sequence[str]]:
    for name in names:
        if issubclass(kernel := builtin_kernels()[name], WeightedKernel):
            for element_type, weights in kernel.weight_types.items():
                yield name, str(element_type), ", ".join(map(str, weights)) or "blockwise only"


def _differences(names: Sequence[str]) -> str:
    """List each sentence once, with all the operators that it applies to."""
    operators: dict[str, list[str]] = defaultdict(list)
    for name in names:
        for sentence in builtin_kernels()[name].differences:
            operators[sentence].append(name)
    sentences: dict[str, list[str]] = defaultdict(list)
    for sentence, group in operators.items():
        sentences[", ".join(group)].append(sentence.replace("**", "^"))
    rows = ((group, " ".join(said)) for group, said in sorted(sentences.items()))
    return _table(("Operator", "lucilite"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *rows)]
    return "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("give the file to write, such as docs/operators.md")
    write_index()
    write_atomically(sys.argv[1], support_page().encode())
