"""Call a model on each tile of a photo."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from lucilite.models.element_type import Array
from lucilite.tools.ports import EntryPoint
from lucilite.tools.tiling.grid import TileGrid


@dataclass(frozen=True)
class TiledCalls:
    grid: TileGrid
    call: Callable[[Array, Array], Sequence[Array]]  # Takes the photo's rows and columns.
    progress_delay: float | None  # Seconds until a terminal shows a progress bar; None for never.

    def __len__(self) -> int:
        return len(self.grid.rows.starts) * len(self.grid.columns.starts)

    def __iter__(self) -> Iterator[tuple[int, int, Sequence[Array]]]:
        """The row and column of each tile, with its outputs."""
        rows, columns = self.grid.rows, self.grid.columns
        tiles: Iterable[Any] = product(enumerate(rows.starts), enumerate(columns.starts))
        # A program that has only windows has no standard error, and a frozen one may lack tqdm.
        if (delay := self.progress_delay) is not None and sys.stderr and sys.stderr.isatty():
            with suppress(ImportError):
                from tqdm import tqdm

                tiles = tqdm(tiles, total=len(self), unit=" tiles", leave=False, delay=delay)
        for (row, top), (column, left) in tiles:
            yield row, column, self.call(rows.positions(top), columns.positions(left))

    def joined(self, entry: EntryPoint) -> list[Array]:
        """The outputs of one call on the whole photo."""
        rows, columns, field = self.grid
        spans = [field.spans[port.index] for port in entry.outputs]
        pieces = [(rows.pieces(down), columns.pieces(across)) for down, across in spans]
        wholes: list[Array] = []
        for row, column, outputs in self:
            for at, (port, tile) in enumerate(zip(entry.outputs, outputs, strict=True)):
                down, across = spans[at]
                if at == len(wholes):
                    sizes = {
                        down.axis: rows.result_size(down),
                        across.axis: columns.result_size(across),
                    }
                    shape = tuple(sizes.get(axis, size) for axis, size in enumerate(tile.shape))
                    entry.limits.check_tensor(port.name, shape, port.tensor.type)
                    wholes.append(np.empty(shape, tile.dtype))
                target, source = (
                    np.moveaxis(x, (down.axis, across.axis), (0, 1)) for x in (wholes[at], tile)
                )
                y, x = pieces[at][0][row], pieces[at][1][column]
                target[y.target, x.target] = source[y.kept, x.kept]
        return wholes
