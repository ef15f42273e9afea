"""Rewrite a formula into fewer instructions that give the same bits.

Range analysis shows which clamps and casts have no effect, and which cheaper form of TFLite's
fixed-point rescaling is exact.
"""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from lucilite.compiler.cpu.epilogues.operations import supports
from lucilite.compiler.cpu.epilogues.tabulation import tabulated
from lucilite.compiler.cpu.epilogues.terms import (
    UNBOUNDED,
    Bounds,
    Term,
    to_formula,
    to_term,
    within,
)
from lucilite.compiler.cpu.llvm.lookups import steps_worth_a_table
from lucilite.compiler.cpu.target import Target
from lucilite.kernels.operand import Operand
from lucilite.kernels.primitives.formula import Formula, FormulaOp
from lucilite.kernels.record import unique_record

_MAX_STEPS = 256  # Terms are visited recursively, so a longer formula could exhaust the stack.


@unique_record
class _Rescaling(Term):
    """`double_rounding`, plus `number`. It is expanded last, when its users are known."""

    is_rectified: bool = False  # A clamp drops its negative values, however they round.


def simplified(formula: Formula, target: Target, result: Bounds = UNBOUNDED) -> Formula:
    """`result` is the range of the value that the primitive computes."""
    has_integers = any(x.value is not None and x.value.dtype.kind != "f" for x in formula.operands)
    if has_integers or any(step.operation == "lookup" for step in formula.steps):
        return _simplified(formula, target, result)  # It depends on the constants' values.
    known, stand_ins = _simplified_steps(formula.steps, len(formula.operands), target, result)
    real = dict(zip(stand_ins, formula.operands, strict=True))
    return Formula(known.steps, tuple([real.get(x, x) for x in known.operands]))


@lru_cache(1024)  # Equal layers, and one layer at several sizes, have the same steps.
def _simplified_steps(
    steps: tuple[FormulaOp, ...], operands: int, target: Target, result: Bounds
) -> tuple[Formula, tuple[Operand, ...]]:
    stand_ins = tuple(Operand.temporary(bool, ()) for _ in range(operands))
    return _simplified(Formula(steps, stand_ins), target, result), stand_ins


def _simplified(formula: Formula, target: Target, result: Bounds) -> Formula:
    if len(formula.steps) > _MAX_STEPS or not supports(formula.steps):
        return formula

    def rewrite(term: Term) -> Term:
        return (
            replace(term, known_bounds=result) if term.operation == "result" else _rewritten(term)
        )

    formula = tabulated(formula, steps_worth_a_table(target))
    return to_formula(to_term(formula, rewrite), partial(_expanded, target))


def _rewritten(term: Term) -> Term:
    if term.operation == "cast":
        return _cast(term)
    if term.operation == "double_rounding":
        return _rescaling(term)
    if term.operation == "add" and term.dtype == "float32":
        for one, power in (term.arguments, term.arguments[::-1]):
            if (one.operation, one.number, power.operation) == ("constant", 1, "exp"):
                return replace(power, operation="one_plus_exp")
    for operation in ("minimum", "maximum"):
        if (limit := term.constant_of(operation)) is not None:
            return _clamped(term.arguments[0], operation, limit)
    for operation, sign in (("add", 1), ("subtract", -1)):
        if term.dtype == "int32" and (number := term.constant_of(operation)) is not None:
            return _offset(term.arguments[0], sign * int(number))
    return term


def _cast(term: Term) -> Term:
    """Remove a cast that loses nothing and is followed by another cast."""
    (narrowed,) = term.arguments
    if narrowed.operation == "cast" and narrowed.never_overflows:
        (source,) = narrowed.arguments
        return source if source.dtype == term.dtype else replace(term, arguments=(source,))
    return term


def _clamped(x: Term, operation: str, limit: float) -> Term:
    """Merge consecutive clamps into at most one maximum followed by one minimum."""
    is_floor, (low, high) = operation == "maximum", x.bounds if x.is_integer else x.float_bounds
    has_one_sign = x.is_integer or limit != 0
    if has_one_sign and (low >= limit if is_floor else high <= limit):
        return x
    if (earlier := x.constant_of(operation)) is not None:
        return _clamped(x.arguments[0], operation, (max if is_floor else min)(earlier, limit))
    if is_floor and (ceiling := x.constant_of("minimum")) is not None and limit <= ceiling:
        return _clamped(x.arguments[0], operation, limit).then("minimum", ceiling)
    if is_floor and isinstance(x, _Rescaling) and limit >= x.number:
        x = replace(x, is_rectified=True)
    return x.then(operation, limit)


def _offset(x: Term, amount: int) -> Term:
    """x + amount. If possible, fold the amount into an addition that is needed anyway."""
    if amount == 0:
        return x
    total = x.then("add", amount)
    if not total.never_overflows:
        return total
    if isinstance(x, _Rescaling):
        return replace(x, number=x.number + amount, known_bounds=total.bounds)
    if (earlier := x.constant_of("add")) is not None and x.never_overflows:
        return _offset(x.arguments[0], int(earlier) + amount)
    for operation in ("minimum", "maximum"):
        limit = x.constant_of(operation)
        if limit is not None and x.arguments[0].then("add", amount).never_overflows:
            return _offset(x.arguments[0], amount).then(operation, limit + amount)
    return total


def _rescaling(term: Term) -> Term:
    x, mantissa, shift = term.arguments
    if mantissa.values is None or shift.values is None or not within(shift.bounds, (0, 31)):
        return term
    is_half = mantissa.bounds == (2**30, 2**30) and shift.bounds == (0, 0)
    if is_half and (bits := x.constant_of("left_shift")) and x.never_overflows:
        return x.arguments[0].then("left_shift", bits - 1)
    magnitude = (_magnitude(x) * _magnitude(mantissa) >> 31 + int(shift.bounds[0])) + 2
    return _Rescaling(
        term.operation, term.dtype, term.arguments, known_bounds=(-magnitude, magnitude)
    )


def _magnitude(term: Term) -> int:
    return int(max(map(abs, term.bounds)))


def _expanded(target: Target, term: Term) -> Term:
    """Replace the two roundings of a rescaling with one addition and one right shift.

    Each rounding adds an offset and takes the floor, and nested floors of divisions merge. ARM has
    instructions for both roundings, so it keeps the original form.
    """
    if not isinstance(term, _Rescaling):
        return term
    x, mantissa, shift = term.arguments
    bits = np.asarray(shift.values, np.int64)
    half = 1 << bits >> 1
    if target.family != "arm" and _magnitude(x) < 2**29 and bits.max() < 30:
        # Multiplying 4 * x keeps one more bit of the product, so the first rounding just adds 1.
        # The second rounds ties away from zero, so negative values need a smaller offset.
        high = _high_product(_quadrupled(x), mantissa)
        toward_negative = None if term.is_rectified else 2 * (bits > 0)
        return _shifted(target, high, 2 * half + 1, bits + 1, int(term.number), toward_negative)
    if target.family != "arm" and term.is_rectified and bits.min() >= 2:
        high = _high_product(x, mantissa, 2**30)
        return _shifted(target, high, half // 2, bits - 1, int(term.number))
    plain = Term(term.operation, term.dtype, term.arguments)
    return plain.then("add", term.number) if term.number else plain


def _high_product(x: Term, mantissa: Term, addend: int = 0) -> Term:
    """(x * mantissa + addend) >> 32. `odd_lanes` is a separate step, so it can be hoisted."""
    odd_lanes = Term("odd_lanes", "int32", (mantissa,))
    return Term("high_product", "int32", (x, mantissa, odd_lanes), addend)


def _quadrupled(x: Term) -> Term:
    is_shifted = x.operation == "left_shift" and x.never_overflows
    if is_shifted and (bits := x.arguments[1].values) is not None and bits.max() < 30:
        return x.arguments[0].then("left_shift", bits + 2)
    return x.then("left_shift", 2)


def _shifted(
    target: Target, high: Term, offset: Any, bits: Any, amount: int, less_if_negative: Any = None
) -> Term:
    """((high + offset) >> bits) + amount, where `high` is within 2**30 of zero."""
    combined = offset + (amount << bits)
    if np.abs(combined).max() < 2**30 - 2:
        offset, amount = combined, 0
    addend = Term.of(offset)
    if less_if_negative is not None and less_if_negative.any():
        is_negative = Term("less", "bool", (high, Term.of(0)))
        addend = Term("where", "int32", (is_negative, Term.of(offset - less_if_negative), addend))
    value = high.then("add", addend)
    if target.family != "wasm" or bits.min() == bits.max() or bits.min() < 2:
        value = value.then("bounded_right_shift", bits)
    else:  # WebAssembly cannot shift each lane by its own amount, but it can multiply.
        value = _high_product(value, Term.of(1 << 32 - bits))
    return value.then("add", amount) if amount else value
