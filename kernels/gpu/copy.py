"""Index-mapped copies. They move units of 1 to 16 bytes, so the element type does not matter."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lucilite.kernels.gpu.index import Index, ceil_div, dot, unravel
from lucilite.kernels.gpu.shader import Shader, vector_of
from lucilite.kernels.gpu.task import UnsupportedError
from lucilite.kernels.primitives import Copy, CopyAxis

_WORD = 4
_WIDEST = 16


def write_copy(shader: Shader, primitive: Copy) -> None:
    mover = _Mover(shader, primitive)
    if mover.unit < _WORD:
        mover.fill_words()
    elif mover.fills_target:
        mover.fill_vectors()
    else:
        mover.move_units()


class _Mover:
    """Counts in the widest unit that every run, border, stride and start is a multiple of."""

    def __init__(self, shader: Shader, copy: Copy) -> None:
        self.shader, self.copy = shader, copy
        *outer, run = _in_bytes(copy)
        size = copy.target.type.dtype.itemsize
        starts = copy.source_start * size, copy.target_start * size
        strides = (stride for x in outer for stride in (x.source_stride, x.target_stride))
        self.unit = unit = math.gcd(_WIDEST, run.size, run.before, run.after, *starts, *strides)
        self.source_start, self.target_start = (start // unit for start in starts)
        self.run = CopyAxis(run.size // unit, 1, 1, run.before // unit, run.after // unit)
        self.axes = [*(_with_strides(axis, 1, unit) for axis in outer), self.run]
        self.extents = [axis.target_size for axis in self.axes]
        self.fills_target = math.prod(self.extents) * unit == copy.target.nbytes
        self.words = ceil_div(unit, _WORD)
        self.source = shader.buffer(copy.source, "u32", self.words)

    def move_units(self) -> None:
        """An invocation for each unit, wherever in the target it goes."""
        position = unravel(self.shader.launch_items(math.prod(self.extents)), self.extents)
        at = dot(position, (axis.target_stride for axis in self.axes)) + self.target_start
        target = self.shader.buffer(self.copy.target, "u32", self.words, is_written=True)
        self.shader.line(target.store(at, self._fetch(position)))

    def fill_vectors(self) -> None:
        """An invocation for each four words of the target, in one read if the unit allows."""
        shader, count = self.shader, _WIDEST // self.unit
        item = shader.launch_items(ceil_div(self.copy.target.nbytes, _WIDEST))
        units = [self._fetch(self._locate(item * count + each)[0]) for each in range(count)]
        target = shader.buffer(self.copy.target, "u32", _WIDEST // _WORD, is_written=True)
        shader.line(target.store(item, f"vec4<u32>({', '.join(units)})"))

    def fill_words(self) -> None:
        """An invocation for each word of the target. Bytes that are not this copy's stay."""
        shader, count, bits = self.shader, _WORD // self.unit, 8 * self.unit
        first, last = self.target_start // count, (self.target_start + _reach(self.axes)) // count
        item = shader.index("word", shader.launch_items(last - first + 1) + first)
        target = shader.buffer(self.copy.target, "u32", 1, is_written=True)
        if self.run.size >= 2 * count:  # Then most words lie within one run.
            position, is_ours = self._locate(item * count)
            at, is_inside = self._origin(position)
            is_in_run = (position[-1] - self.run.before).below(self.run.size - count + 1)
            with shader.when([*is_ours, *is_inside, is_in_run]):
                low, high = self.source[at // count], self.source[at // count + 1]
                shader.line(target.store(item, f"straddling_word({low}, {high}, {at * self.unit})"))
                shader.line("return;")
        word = shader.var("bytes", "0u" if self.fills_target else target[item])
        for each in range(count):
            position, is_ours = self._locate(item * count + each)
            with shader.when(is_ours):
                unit = self._fetch(position)
                shader.line(f"{word} = insertBits({word}, {unit}, {each * bits}u, {bits}u);")
        shader.line(target.store(item, word))

    def _locate(self, at: Index) -> tuple[list[Index], list[str]]:
        """The position of a unit of the target, and the conditions for it to be this copy's."""
        position, rest = [], at - self.target_start
        for axis in self.axes:
            position.append(self.shader.index("along", rest // axis.target_stride))
            rest %= axis.target_stride
        conditions = [x.below(extent) for x, extent in zip(position, self.extents, strict=True)]
        return position, [] if self.fills_target else conditions

    def _origin(self, position: Sequence[Index]) -> tuple[Index, list[str]]:
        """The source's unit for a position, and the conditions for that not to be filled."""
        steps, conditions = [], []
        for axis, along in zip(self.axes, position, strict=True):
            along -= axis.before
            if _is_padded(axis) and self.copy.edge == "fill":
                conditions.append(along.below(axis.size))
            elif _is_padded(axis):
                along = along.mirrored(axis.size, repeats_edge=self.copy.edge == "symmetric")
            steps.append(along)
        at = dot(steps, (axis.source_stride for axis in self.axes)) + self.source_start
        return self.shader.index("origin", at), conditions

    def _fetch(self, position: Sequence[Index]) -> str:
        """A unit's value. One that is narrower than a word is in the low bits."""
        at, is_inside = self._origin(position)
        count = ceil_div(_WORD, self.unit)
        value = self.source[at // count]
        if count > 1:
            value = f"{value} >> {at % count * (8 * self.unit)}"
        if not is_inside:
            return self.shader.let("unit", value)
        fill = np.frombuffer(self.copy.fill * _WIDEST, "<u4")[: self.words]
        unit = self.shader.var("unit", vector_of([f"{word:#x}u" for word in fill]))
        with self.shader.when(is_inside):
            self.shader.line(f"{unit} = {value};")
        return unit


def _in_bytes(copy: Copy) -> list[CopyAxis]:
    """The axes in the target's order, merged where they move together. The last is a plain run."""
    size = copy.target.type.dtype.itemsize
    axes = [CopyAxis(size, 1, 1)]
    for axis in sorted(copy.axes, key=lambda each: each.target_stride):
        if axis.size == axis.target_size == 1:
            continue
        outer, inner = _with_strides(axis, size, 1), axes[0]
        if outer.target_stride <= _reach(axes) or outer.target_size == 0:
            raise UnsupportedError  # No byte of the target may have two positions.
        follows_on = (
            outer.source_stride == inner.source_stride * inner.size
            and outer.target_stride == inner.target_stride * inner.size
        )
        if follows_on and not _is_padded(inner) and (copy.edge == "fill" or not _is_padded(outer)):
            steps, before, after = (n * inner.size for n in (outer.size, outer.before, outer.after))
            axes[0] = replace(inner, size=steps, before=before, after=after)
        else:
            axes.insert(0, outer)
    return axes


def _with_strides(axis: CopyAxis, times: int, over: int) -> CopyAxis:
    source, target = (x * times // over for x in (axis.source_stride, axis.target_stride))
    return replace(axis, source_stride=source, target_stride=target)


def _reach(axes: Sequence[CopyAxis]) -> int:
    """How far the last position lies from the first, in the target."""
    return sum((axis.target_size - 1) * axis.target_stride for axis in axes)


def _is_padded(axis: CopyAxis) -> bool:
    return axis.target_size > axis.size
