"""Building blocks on vectors, whose best form often depends on the instruction set."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from lucilite.compiler.cpu.llvm.ir import Type, Value
from lucilite.compiler.cpu.target import Target

_MULTIPLY_PAIRS = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}


def convert(value: Value, source_is_signed: bool, target: Type) -> Value:
    """Convert to another element type. Floats are truncated toward zero to become integers."""
    source = value.type
    if source.is_float and target.is_float:
        return value.cast("fpext" if target.bits > source.bits else "fptrunc", target)
    if source.is_float:
        integer = value.cast("fptosi", target if target.bits > 32 else target.holding("i32"))
        return integer.frozen().cast("trunc", target)
    if target.is_float:
        return value.cast("sitofp" if source_is_signed else "uitofp", target)
    widen = "sext" if source_is_signed else "zext"
    return value.cast(widen if target.bits > source.bits else "trunc", target)


def add_products(target: Target, acc: Value, x: Value, weights: Value, step_type: str) -> Value:
    """Add to each lane of `acc` the products of the `step_type` values packed in that lane."""
    function, lanes = acc.function, acc.type.lanes
    if step_type in ("float32", "int32"):
        return x.multiply_add(weights, acc)
    a, b = (each.viewed_as(Type.of(step_type).element) for each in (x, weights))
    if step_type == "int8":
        return function.call("llvm.aarch64.neon.sdot.v4i32.v16i8", acc.type, acc, a, b)
    if target.dot_product_type == "uint8":
        name = "vpdpbusd" if step_type == "uint8" else "vpdpwssd"
        return function.call(f"llvm.x86.avx512.{name}.{32 * lanes}", acc.type, acc, a, b)
    if target.family == "x86":
        return acc + function.call(f"llvm.x86.{_MULTIPLY_PAIRS[4 * lanes]}", acc.type, a, b)
    if target.family == "wasm":
        return acc + function.call("llvm.wasm.dot", acc.type, a, b)
    wide = Type("i32", 2 * lanes)
    products = a.cast("sext", wide) * b.cast("sext", wide)
    return acc + add_neighbours(products.part(0, lanes), products.part(lanes, lanes))


def add_byte_pairs(acc: Value, x: Value, weights: Value) -> Value:
    """Add two products of uint8 and int8 to each int16 of `acc`. Large weights would saturate."""
    name = "avx512.pmaddubs.w.512" if acc.type.lanes == 16 else "avx2.pmadd.ub.sw"
    sums, factors = acc.viewed_as("i16"), (each.viewed_as("i8") for each in (x, weights))
    total = sums + acc.function.call(f"llvm.x86.{name}", sums.type, *factors)
    return total.viewed_as("i32").opaque()  # Reordered, the additions would need more registers.


def add_neighbours(a: Value, b: Value) -> Value:
    """The acc of lanes 2i and 2i + 1: those of `a`, then those of `b`."""
    evens, odds = (a.shuffle(range(first, 2 * a.type.lanes, 2), b) for first in (0, 1))
    return evens + odds


def sum_of_squares(values: Sequence[Value]) -> Value:
    """For each lane. The sum is NaN or infinite if any value is, or if any exceeds 2**64."""
    return reduce(lambda total, x: x.multiply_add(x, total), values[1:], values[0] * values[0])


def all_lanes(conditions: Value) -> Value:
    return conditions.cast("bitcast", Type(f"i{conditions.type.lanes}")).compare("eq", -1)


def odd_lanes(x: Value) -> Value:
    """Copy each odd lane to the even lane before it."""
    return x.shuffle([min(lane | 1, x.type.lanes - 1) for lane in range(x.type.lanes)])


def high_product(
    target: Target, a: Value, b: Value, odd_b: Value, *, addend: int = 0, bits: int = 32
) -> Value:
    """(a * b + addend) >> bits for int32 vectors, where `bits` is 31 or 32."""
    lanes = a.type.lanes
    if target.family == "wasm" and lanes % 4 == 0:
        return concatenated(
            [
                _wasm_high_product(a.part(x, 4), b.part(x, 4), addend, bits)
                for x in range(0, lanes, 4)
            ]
        )
    if target.family != "x86" or lanes % 2:
        wide = Type("i64", lanes)
        product = a.cast("sext", wide) * b.cast("sext", wide) + addend
        return (product >> bits).cast("trunc", a.type)

    # x86 multiplies the low halves of 64-bit lanes, so even and odd lanes need a multiply each.
    def low_halves(x: Value) -> Value:
        return (x.viewed_as("i64") << 32) >> 32

    products = (low_halves(x) * low_halves(y) + addend for x, y in ((a, b), (odd_lanes(a), odd_b)))
    even, odd = ((each << 32 - bits).viewed_as("i32") for each in products)
    return even.shuffle([(lane | 1) + lanes * (lane % 2) for lane in range(lanes)], odd)


def _wasm_high_product(a: Value, b: Value, addend: int, bits: int) -> Value:
    """It multiplies two lanes at a time. A shuffle is faster than a signed 64-bit shift."""
    a, b = a.opaque(), b.opaque()  # LLVM would widen a constant, and then multiply all 64 bits.
    pairs = ([x.part(start, 2).cast("sext", Type("i64", 2)) for x in (a, b)] for start in (0, 2))
    low, high = ((x * y + addend << 32 - bits).viewed_as("i32") for x, y in pairs)
    return low.shuffle([1, 3, 5, 7], high)


def double_rounding(target: Target, x: Value, mantissa: Value, right_shift: Value) -> Value:
    """TFLite's SaturatingRoundingDoublingHighMul, followed by its RoundingDivideByPOT."""
    if target.family != "arm" or x.type.lanes % 4:
        high = high_product(target, x, mantissa, odd_lanes(mantissa), addend=2**30, bits=31)
        return shift_right_rounding(high, right_shift)
    parts = []
    for start in range(0, x.type.lanes, 4):
        a, b, leftward = (each.part(start, 4) for each in (x, mantissa, -right_shift))
        high = a.function.call("llvm.aarch64.neon.sqrdmulh.v4i32", a.type, a, b)
        nudged = high.intrinsic("sadd.sat", (high & leftward) >> 31)  # srshl rounds ties upward.
        parts.append(a.function.call("llvm.aarch64.neon.srshl.v4i32", a.type, nudged, leftward))
    return concatenated(parts)


def concatenated(parts: Sequence[Value]) -> Value:
    """Concatenate vectors of one type."""
    lanes = sum(part.type.lanes for part in parts)
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[-1]], strict=False)
        parts = [first.joined(second) for first, second in pairs]
    return parts[0].part(0, lanes)


def transposed(rows: list[Value]) -> list[Value]:
    """Transpose a square. Each round swaps one bit of the row index and the lane index."""
    side = len(rows)
    for bit in (1 << power for power in range(side.bit_length() - 1)):
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        high = [lane + bit for lane in low]
        rows = [
            rows[row & ~bit].shuffle(high if row & bit else low, rows[row | bit])
            for row in range(side)
        ]
    return rows


def saturated(target: Target, parts: Sequence[Value], dtype: str) -> Value:
    """Concatenate int32 vectors and saturate them to `dtype`. The result must fit one register."""
    lanes, limits = parts[0].type.lanes, np.iinfo(dtype)
    if target.family not in ("x86", "wasm") or lanes not in (4, 8, 16) or lanes > target.lanes:
        limited = concatenated(parts).intrinsic("smax", limits.min).intrinsic("smin", limits.max)
        return limited.cast("trunc", limited.type.holding(f"i{limits.bits}"))

    def pack(name: str, group: Sequence[Value]) -> Value:
        wider = group[0].type
        narrower = Type(f"i{wider.bits // 2}", 2 * wider.lanes)
        callee = {4: "x86.sse2.{}.128", 8: "x86.avx2.{}", 16: "x86.avx512.{}.512"}[lanes].format(
            name
        )
        if target.family == "wasm":
            sign = "unsigned" if name == "packuswb" else "signed"
            callee = f"wasm.narrow.{sign}.{narrower.suffix}.{wider.suffix}"
        return group[0].function.call(f"llvm.{callee}", narrower, group[0], group[-1])

    packed = [pack("packssdw", parts[start : start + 2]) for start in range(0, len(parts), 2)]
    if limits.bits == 8:
        packed = [pack("packsswb" if limits.min else "packuswb", packed)]
    # x86 packs within each 16 bytes, so the parts come out interleaved in runs of four.
    runs = packed[0].viewed_as("i32" if limits.bits == 8 else "i64")
    order = np.arange(runs.type.lanes).reshape(lanes // 4, -1).T.reshape(-1)
    return runs.shuffle(order.tolist()).viewed_as(f"i{limits.bits}").part(0, len(parts) * lanes)


def shift_right_rounding(x: Value, bits: Value) -> Value:
    """x / 2**bits with ties away from zero, in a way that cannot overflow."""
    mask = (x.like(1) << bits) - 1
    rounds_up = (x & mask) > (mask >> 1) - (x >> 31)
    return (x >> bits) - rounds_up.cast("sext", x.type)
