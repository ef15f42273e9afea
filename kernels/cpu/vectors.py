"""Integer building blocks whose best form depends on the instruction set."""

from lucilite.kernels.cpu.ir import Type, Value
from lucilite.kernels.cpu.target import Target

_MULTIPLY_PAIRS = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}


def convert(value: Value, source_is_signed: bool, target: Type) -> Value:
    """The same numbers in another type. Floats go to integers by dropping the fraction."""
    source = value.type
    if source.is_float and target.is_float:
        return value.cast("fpext" if target.bits > source.bits else "fptrunc", target)
    if source.is_float:
        whole = value.cast("fptosi", target if target.bits > 32 else target.holding("i32"))
        return whole.frozen().cast("trunc", target)
    if target.is_float:
        return value.cast("sitofp" if source_is_signed else "uitofp", target)
    widen = "sext" if source_is_signed else "zext"
    return value.cast(widen if target.bits > source.bits else "trunc", target)


def add_pair_products(target: Target, sums: Value, a: Value, b: Value) -> Value:
    """sums[i] + a[2i] * b[2i] + a[2i + 1] * b[2i + 1], for int16 `a` and `b`."""
    function, lanes = sums.function, sums.type.lanes
    if any(feature.endswith("vnni") for feature in target.features):
        return function.call(f"llvm.x86.avx512.vpdpwssd.{32 * lanes}", sums.type, sums, a, b)
    if target.family == "x86":
        return sums + function.call(f"llvm.x86.{_MULTIPLY_PAIRS[4 * lanes]}", sums.type, a, b)
    wide = Type("i32", 2 * lanes)
    products = a.cast("sext", wide) * b.cast("sext", wide)
    evens, odds = (products.shuffle(range(first, 2 * lanes, 2)) for first in (0, 1))
    return sums + (evens + odds)


def doubling_high_multiply(target: Target, a: Value, b: Value) -> Value:
    """(a * b + 2**30) >> 31 for int32 vectors."""
    lanes = a.type.lanes
    if target.family != "x86" or lanes % 2:
        wide = Type("i64", lanes)
        return ((a.cast("sext", wide) * b.cast("sext", wide) + 2**30) >> 31).cast("trunc", a.type)

    # x86 multiplies the low halves of 64-bit lanes, so even and odd lanes take turns there.
    def low_halves(x: Value, first: int) -> Value:
        pairs = x.shuffle([lane | 1 for lane in range(lanes)]) if first else x
        return (pairs.viewed_as("i64") << 32) >> 32

    even, odd = (low_halves(a, first) * low_halves(b, first) + 2**30 for first in (0, 1))
    in_low, in_high = even.binary("lshr", 31).viewed_as("i32"), (odd << 1).viewed_as("i32")
    return in_low.shuffle([lane + lanes * (lane % 2) for lane in range(lanes)], in_high)


def shift_right_rounding(x: Value, bits: Value) -> Value:
    """x / 2**bits with ties away from zero, in a way that cannot overflow."""
    mask = (x.like(1) << bits) - 1
    rounds_up = (x & mask) > (mask >> 1) - (x >> 31)
    return (x >> bits) - rounds_up.cast("sext", x.type)


def gather(table: Value, indices: Value, element: Type) -> Value:
    """table[indices], by scalar loads: gather instructions are no faster on most processors."""
    result = table.function.constant(indices.type.holding(element.element), 0)
    for lane in range(indices.type.lanes):
        offset = indices.lane(lane).cast("zext", Type("i64")) * (element.bits // 8)
        result = result.with_lane(lane, (table + offset).load(element))
    return result
