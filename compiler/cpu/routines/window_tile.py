"""Choose how many neighbouring outputs of a sliding window are computed together."""

from functools import cached_property, lru_cache
from itertools import product

from lucilite.compiler.cpu.llvm.ir import Value
from lucilite.compiler.cpu.matmul.padded_axis import PaddedAxis
from lucilite.compiler.cpu.routine import ceil_div
from lucilite.compiler.cpu.target import Target
from lucilite.compiler.dynamic_sizes import DynamicSize, size_class
from lucilite.kernels.primitives import Windowed
from lucilite.kernels.primitives.window import WindowAxis
from lucilite.kernels.record import record

UNROLLED_TAPS = 9  # Along one axis.
_UNROLLED_WINDOW = 25
_MOST_ROWS, _MOST_COLUMNS, _MAX_SPACING = 4, 8, 32
_SIZE_COST = 1 / 1500  # Each instruction adds this share to a tile's cost, for its compile time.
_DILATED_LOAD_COST = 3
_MAX_PRODUCTS = 160  # In one tile: more would take long to compile.


@record
class TileAxis:
    """Along one axis, how many outputs a tile has, and how many taps it takes per iteration."""

    window: WindowAxis
    outputs: int
    taps: int
    spacing: int = 1  # Between its outputs. Those that are a dilation apart share their inputs.
    margins: tuple[int, int] = (0, 0)  # The most padding before and after, at any size.

    @cached_property
    def positions(self) -> list[int]:
        """The inputs that one iteration reads, counted from the first of them."""
        pairs = product(range(self.outputs), range(self.taps))
        return sorted({self.position(output, tap) for output, tap in pairs})

    @property
    def tiles(self) -> int:
        return ceil_div(self.window.outputs, self.span) * self.spacing

    @property
    def span(self) -> int:
        """How many outputs `spacing` interleaved tiles cover."""
        return self.outputs * self.spacing

    def first_output(self, tile: Value) -> Value:
        start = (tile // self.spacing * self.span).at_most(self.window.outputs - self.span)
        return start + tile % self.spacing

    def position(self, output: int, tap: int) -> int:
        return output * self.spacing * self.window.stride + tap * self.window.dilation

    def first_input(self, output: Value, tap: Value) -> Value:
        return output * self.window.stride + tap * self.window.dilation - self.window.before

    def can_overhang(self, position: int) -> bool:
        return not self.margins[0] <= position <= self.positions[-1] - self.margins[1]

    def over(self, window: PaddedAxis) -> "TileAxis":
        """This tile, on the real window and not on the one that it was chosen for."""
        most = window.span // 2 if isinstance(window.before, DynamicSize) else 0
        margins = max(int(window.before), most), max(int(window.after), most)
        return TileAxis(window, self.outputs, self.taps, self.spacing, margins)


def best_window_tile(
    target: Target, primitive: Windowed, depth: int, epilogue_cycles: float
) -> tuple[float, Target, TileAxis, TileAxis]:
    """The fastest choice: its cycles for one image, its vector width, and the tile's two axes."""
    rows, columns = map(PaddedAxis.from_window, (primitive.rows, primitive.columns))
    classes = [
        WindowAxis(0, size_class(x.outputs, most * _spacing(x)), x.taps, x.stride, x.dilation)
        for x, most in ((rows, _MOST_ROWS), (columns, _MOST_COLUMNS))
    ]
    choices = target, primitive.channels, depth, epilogue_cycles
    per_tile, narrowed, tall, wide = _fastest_tile(*classes, *choices)
    tall, wide = tall.over(rows), wide.over(columns)
    return per_tile * tall.tiles * wide.tiles, narrowed, tall, wide


@lru_cache(1024)
def _fastest_tile(
    rows: WindowAxis,
    columns: WindowAxis,
    target: Target,
    channels: int,
    depth: int,
    epilogue_cycles: float,
) -> tuple[float, Target, TileAxis, TileAxis]:
    across = columns.taps if columns.taps <= UNROLLED_TAPS else 1
    heights = _even_tiles(rows, 2, 1)
    if rows.taps * columns.taps <= _UNROLLED_WINDOW:
        heights += _even_tiles(rows, _MOST_ROWS, rows.taps)
    if target.hoists_loads:  # The loads of a whole window would not fit in the registers.
        heights = [TileAxis(rows, 1, 1)]
    options, most_outputs = [], target.registers // 2 + 1
    for tall, wide in product(heights, _even_tiles(columns, _MOST_COLUMNS, across)):
        products = tall.taps * ceil_div(across, depth)
        iterations = rows.taps // tall.taps * (columns.taps // across)
        outputs = tall.outputs * wide.outputs
        if outputs > 1 and (outputs > most_outputs or outputs * products > _MAX_PRODUCTS):
            continue
        loads = len(tall.positions) * len(wide.positions) * (1 if depth == 1 else 1.5) + products
        if rows.dilation * columns.dilation > 1:  # Distant pixels come from further caches.
            loads *= _DILATED_LOAD_COST
        per_tile = (
            iterations * (max(outputs, 8) * products / 2 + loads / 2 + 4)
            + outputs * epilogue_cycles
            + 6
        )
        per_tile *= 1 + (loads + outputs * (products + epilogue_cycles)) * _SIZE_COST
        for narrowed in target.width_variants:
            vectors = ceil_div(channels, narrowed.lanes)
            options.append((vectors * per_tile * narrowed.vector_cost, narrowed, tall, wide))
    return min(options, key=lambda option: option[0] * option[2].tiles * option[3].tiles)


def _even_tiles(window: WindowAxis, most: int, taps: int) -> list[TileAxis]:
    tiles = []
    for spacing in sorted({1, _spacing(window)}):
        counts = {ceil_div(window.outputs, size * spacing) for size in range(1, most + 1)}
        sizes = [ceil_div(window.outputs, count * spacing) for count in sorted(counts)]
        fitting = (size for size in sizes if size * spacing <= window.outputs)
        tiles += [TileAxis(window, size, taps, spacing) for size in fitting]
    return tiles


def _spacing(window: WindowAxis) -> int:
    return window.dilation if window.stride == 1 and window.dilation <= _MAX_SPACING else 1
