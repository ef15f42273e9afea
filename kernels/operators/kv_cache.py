"""A transformer's caches of keys and values, which the interpreter or else the caller keeps.

Caches and new rows are [1, tokens, heads, depth].
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lucilite.kernels.base import Kernel
from lucilite.kernels.bases.loops import at_most_once, counted
from lucilite.kernels.bases.traced_moves import rows_at
from lucilite.kernels.bases.tracing import Trace
from lucilite.kernels.errors import KernelError
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.primitives import Assign, Blocks, Copy, Gather, Guard, Primitive, Scatter
from lucilite.kernels.registry import register
from lucilite.kernels.resources import CACHE
from lucilite.kernels.signature import fill_options
from lucilite.kernels.type_groups import FLOAT32, INT32, INT64
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Operator, Shape


class CacheUpdate(Kernel):
    types = (FLOAT32,)
    typed_input = 1
    never_rounds = True

    def output_types(self) -> list[ElementType]:
        return [FLOAT32, FLOAT32]

    def check_new_rows(self, positions: Operand, keys: Operand, values: Operand) -> None:
        positions.require_rank(1, role="positions")
        for role, rows in ("keys", keys), ("values", values):
            rows.require_type([FLOAT32], role)
            rows.require_rank(4, role=role)
            rows.require_shape((1, positions.size, *keys.shape[2:]), role)


@dataclass(frozen=True)
class CacheOptions:
    kv_cache_max: int = 0
    num_layers: int = 0
    layer_index: int = 0

    def with_defaults(self) -> Self:
        """As in LiteRT, an option that is not positive counts as absent."""
        return type(self)(
            max(self.kv_cache_max, 0) or 2048,
            max(self.num_layers, 0) or 32,
            max(self.layer_index, 0),
        )


@register("odml.update_kv_cache")
class UpdateKvCache(CacheUpdate):
    """Writes rows into a layer's caches from the first position on, and gives the whole caches.

    The caches hold a window of positions, whose start moves forward when the rows do not fit.
    """

    is_pure = False
    input_roles = ("position",)
    differences = (
        "`reset_all_variables` empties the caches; LiteRT keeps them.",
        "All the operators of a layer agree on which positions have slid out; in LiteRT, each "
        "counts for itself.",
        "A layer beyond num_layers, and more rows than a cache holds, are refused; LiteRT writes "
        "outside the cache.",
        "A position that slides a cache by more than its length is written; LiteRT loses it.",
    )
    options: CacheOptions

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        return (fill_options(cls, op.operator).with_defaults().kv_cache_max,)

    @classmethod
    def shared_state(cls, operator: Operator) -> Hashable:
        return CACHE, fill_options(cls, operator).with_defaults().layer_index

    def configure(self, positions: Operand, keys: Operand, values: Operand) -> list[Shape]:
        positions.require_type([INT64], "positions")
        self.check_new_rows(positions, keys, values)
        options = self.options.with_defaults()
        layer, self.length, self.count = options.layer_index, options.kv_cache_max, positions.size
        if layer >= options.num_layers:
            raise KernelError(f"layer_index is {layer}, but num_layers is {options.num_layers}")
        if not 0 < self.count <= self.length:
            raise KernelError(f"it writes {self.count} rows; its cache takes 1 to {self.length}")
        self.shape = 1, self.length, *keys.shape[2:]
        self.context.reserve((CACHE, layer), 2 * math.prod(self.shape) * keys.type.dtype.itemsize)
        self.state = {
            (CACHE, layer, "start"): (INT64, (1,)),
            (CACHE, layer, "keys"): (FLOAT32, self.shape),
            (CACHE, layer, "values"): (FLOAT32, self.shape),
        }
        return [self.shape, self.shape]

    def execute(self, positions: Array, keys: Array, values: Array) -> list[Array]:
        start, *caches = self._stored()
        self._require_reachable(positions, start)
        slide = int(self._slide(positions, start)[0])
        row = int(positions[0] - start[0]) - slide
        caches = [cache.copy() for cache in caches]
        for cache, rows in zip(caches, (keys, values), strict=True):
            # As in LiteRT, the rows at the end keep their old values.
            cache[:, : max(self.length - slide, 0)] = cache[:, slide:]
            cache[:, row : row + self.count] = rows
        self.context.resources.update(zip(self.state, (start + slide, *caches), strict=True))
        return [cache.copy() for cache in caches]

    def lower(self, positions: Operand, keys: Operand, values: Operand) -> list[Primitive]:
        """The compiler drops the final copies if attention can read the caches where they are."""
        pins = [self.context.resources.pin(key, *form) for key, form in self.state.items()]
        stored_start, *caches = (pin.value for pin in pins)
        trace = Trace()
        trace.primitives += [Guard(pin.is_set, self._initialize) for pin in pins]
        given, start = trace.array(positions), trace.array(stored_start)
        trace.require(given[:1] >= start, self._require_reachable, positions, stored_start)

        slide = self._slide(given, start)
        row, new_start = trace.operand(given[:1] - start - slide), trace.operand(start + slide)
        sliding = self._sliding(caches, trace.operand(slide))
        trace.primitives += at_most_once(trace.operand(slide > 0), sliding)
        place = Blocks(self.shape, keys.shape, row, axis=1, depth=1)
        return [
            *trace.primitives,
            Assign(new_start, stored_start),
            *map(Scatter, (keys, values), caches, (place, place)),
            *map(Copy.whole, caches, self.outputs),
        ]

    def _sliding(self, caches: list[Operand], slide: Operand) -> list[Primitive]:
        self.require_room(self.length, "the indices of its rows")
        trace, rows = Trace(), np.arange(self.length, dtype=np.int64)
        later = rows + np.minimum(trace.array(slide), self.length)
        sources = trace.operand(np.where(later < self.length, later, rows))
        blocks = Blocks(self.shape, (1, 1, *self.shape[2:]), sources, axis=1, depth=1)
        for cache in caches:
            moved = Operand.temporary(np.float32, self.shape)
            trace.primitives += [Gather(cache, moved, blocks), Assign(moved, cache)]
        return trace.primitives

    def _slide(self, positions: Array, start: Array) -> Any:
        """How many of the oldest rows must make room."""
        return np.maximum(positions[:1] - start + (self.count - self.length), 0)

    def _require_reachable(self, positions: Array, start: Array) -> None:
        if positions[0] < start[0]:
            raise KernelError(
                f"position {positions[0]} is before the cache, which holds the positions "
                f"{start[0]} to {int(start[0]) + self.length - 1}"
            )

    def _stored(self) -> list[Array]:
        """The start of the window and the two caches, which are all zeros at first."""
        arrays = []
        for key, (element_type, shape) in self.state.items():
            if (array := self.context.resources.get(key)) is None:
                array = np.zeros(shape, element_type.dtype)
            elif array.shape != shape:
                raise KernelError(f"its layer's cache is {list(array.shape)}, not {list(shape)}")
            arrays.append(array)
        return arrays

    def _initialize(self) -> None:
        self.context.resources.update(zip(self.state, self._stored(), strict=True))


@register("odml.update_external_kv_cache")
class UpdateExternalKvCache(CacheUpdate):
    """Gives the caches with each new row written at its position.

    The first position that is below the one before starts the padding, which is not written.
    """

    input_roles = ("data", "data", "position", "data", "data")
    keeps_range = True
    differences = ("A first position of -1 is refused; LiteRT writes outside the cache.",)

    @classmethod
    def index_bound(cls, op: OperatorView) -> Shape:
        return (op.shape(0)[1],)

    def configure(
        self,
        key_cache: Operand,
        value_cache: Operand,
        positions: Operand,
        keys: Operand,
        values: Operand,
    ) -> list[Shape]:
        positions.require_type([INT32], "positions")
        self.check_new_rows(positions, keys, values)
        for cache in key_cache, value_cache:
            cache.require_type([FLOAT32], "cache")
            cache.require_rank(4, role="cache")
            cache.require_shape((1, key_cache.shape[1], *keys.shape[2:]), "cache")
        self.length = key_cache.shape[1]
        return [key_cache.shape, value_cache.shape]

    def execute(
        self, key_cache: Array, value_cache: Array, positions: Array, keys: Array, values: Array
    ) -> list[Array]:
        self._require_inside(positions)
        count, caches = _before_padding(positions), [key_cache.copy(), value_cache.copy()]
        for cache, rows in zip(caches, (keys, values), strict=True):
            cache[:, positions[:count]] = rows[:, :count]
        return caches

    def lower(
        self,
        key_cache: Operand,
        value_cache: Operand,
        positions: Operand,
        keys: Operand,
        values: Operand,
    ) -> list[Primitive]:
        """The compiler drops the copy of a cache that nothing reads afterwards."""
        trace, body = Trace(), Trace()
        given = trace.array(positions)
        count = _before_padding(given)
        trace.require(~self._is_outside(given, count), self._require_inside, positions)

        token = Operand.temporary(np.int32, ())
        position = body.operand(rows_at(body.array(positions), body.array(token)))
        row = Operand.temporary(np.float32, (1, 1, *keys.shape[2:]))
        source = Blocks(keys.shape, row.shape, token, axis=1, depth=1)
        target = Blocks(key_cache.shape, row.shape, position, axis=1, depth=1)
        for rows, output in zip((keys, values), self.outputs, strict=True):
            row = Operand.temporary(np.float32, row.shape)
            body.primitives += [Gather(rows, row, source), Scatter(row, output, target)]
        loop = counted(token, trace.operand(count), body.primitives)
        return [*trace.primitives, *map(Assign, (key_cache, value_cache), self.outputs), *loop]

    def _is_outside(self, positions: Array, count: Any) -> Any:
        is_written = np.arange(positions.size, dtype=np.int32) < count
        return is_written & ((positions < 0) | (positions >= self.length))

    def _require_inside(self, positions: Array) -> None:
        if (outside := positions[self._is_outside(positions, _before_padding(positions))]).size:
            raise KernelError(f"position {outside[0]} is outside a cache of {self.length} rows")


def _before_padding(positions: Array) -> Any:
    """The number of positions before the padding. A first position below -1 is padding too."""
    count = positions.size
    previous = np.concatenate([np.array([-1], np.int32), positions])[:count]
    drops = np.where(positions < previous, np.arange(count, dtype=np.int32), np.int32(count))
    return np.minimum.reduce(drops, initial=count)
