"""Building blocks for operators that lower to a Loop."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives import (
    Assign,
    Copy,
    Elementwise,
    Loop,
    Primitive,
    Scatter,
    flattened,
)
from lucilite.kernels.primitives.formula import Formula


def is_worth_a_loop(iterations: int, elements: int) -> bool:
    """Each iteration calls several routines, so NumPy is faster at many steps of few elements."""
    return iterations <= 512 or elements >= 32


def counted(
    counter: Operand, iterations: int | Operand, body: Sequence[Primitive]
) -> list[Primitive]:
    """A `for` loop. The counter is an int32 scalar that starts at 0."""
    continues, following = Operand.temporary(bool, ()), Operand.temporary(np.int32, ())
    if not isinstance(iterations, Operand):
        iterations = Operand.constant(np.array(iterations, np.int32))
    test = Elementwise(continues, Formula.trace(np.less, counter, iterations))
    advance = Elementwise(following, Formula.trace(lambda count: count + 1, counter))
    loop = Loop([test], continues, [*body, advance, Assign(following, counter)])
    return [Assign(Operand.constant(np.array(0, np.int32)), counter), loop]


def at_most_once(condition: Operand, body: Sequence[Primitive]) -> list[Primitive]:
    """An `if` statement, as a loop that clears its own condition."""
    pending = Operand.temporary(bool, ())
    finish = Assign(Operand.constant(np.array(False)), pending)
    return [Assign(condition, pending), Loop([], pending, [*body, finish])]


def carrying(
    body: Sequence[Primitive], results: Sequence[Operand], carried: Sequence[Operand]
) -> list[Primitive]:
    """The body, followed by assignments of its results to the loop-carried variables."""
    steps, assignments = list(body), []
    for result, variable in zip(results, carried, strict=True):
        if result is variable:
            continue
        if result in carried:  # An earlier assignment may overwrite it, so save a copy.
            steps.append(Copy.whole(result, saved := replace(result)))
            result = saved
        assignments.append(Assign(result, variable))
    steps += assignments
    for assignment in assignments:
        steps = _updating_in_place(steps, assignment)
    return steps


def _updating_in_place(steps: list[Primitive], last: Assign) -> list[Primitive]:
    """If a carried array is copied, updated in one block and copied back, update it in place."""
    origins = {x.target: x for x in steps if isinstance(x, Copy) and x.is_identity}
    chain: list[Copy | Assign] = [last]
    while chain[-1].source in origins:
        chain.append(origins[chain[-1].source])
    match [x for x in steps if isinstance(x, Assign | Scatter) and x.target is chain[-1].source]:
        case [Assign() as first, Scatter() as scatter] if first.source is last.target:
            chain.append(first)
        case _:
            return steps
    readers = Counter(operand for x in flattened(steps) for operand in x.reads)
    readers[scatter.target] -= 1
    if any(readers[link.source] > 1 for link in chain):
        return steps
    in_place = replace(scatter, target=last.target)
    return [in_place if x is scatter else x for x in steps if x not in chain]
