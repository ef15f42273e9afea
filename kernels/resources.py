"""What kernels keep between calls: variables, tables, counters."""

from collections.abc import Hashable, Iterator, MutableMapping
from typing import Any, NamedTuple

import numpy as np

from lucilite.kernels.errors import NotLowerableError
from lucilite.kernels.memory import aligned_zeros
from lucilite.kernels.operand import Operand
from lucilite.kernels.type_groups import BOOL
from lucilite.models.element_type import Array, ElementType
from lucilite.models.graph import Shape

# The key of a key-value cache is a tuple that starts with this. `reset_all_variables` drops those.
CACHE = "cache"


class Pin(NamedTuple):
    """Memory at a fixed address that generated code uses for a resource, and a validity flag."""

    value: Operand
    is_set: Operand


class Resources(MutableMapping[Hashable, Any]):
    """A dict whose values can be pinned to a fixed address, for generated code to use.

    A value that has the type and shape of its key's pin is stored there, and reading it returns a
    copy. Any other value is stored as it is.
    """

    def __init__(self) -> None:
        self._pins: dict[Hashable, Pin] = {}
        self._key_of: dict[Operand, Hashable] = {}
        self._arrays: dict[Operand, Array] = {}  # The memory of the pins that are in use here.
        self._unpinned: dict[Hashable, Any] = {}

    def empty_sibling(self) -> "Resources":
        """Resources with the same pins at addresses of their own, for the same programs to use."""
        sibling = Resources()
        sibling._pins, sibling._key_of = self._pins, self._key_of
        return sibling

    def clear_caches(self) -> None:
        for key in list(self):
            if isinstance(key, tuple) and key[:1] == (CACHE,):
                del self[key]

    def pin(self, key: Hashable, element_type: ElementType, shape: Shape) -> Pin:
        """A key keeps its first pin, because compiled programs refer to it."""
        if key not in self._pins and element_type.is_fixed_width:
            value = Operand("resource", element_type, shape, is_variable=True)
            new = Pin(value, Operand("resource", BOOL, (), is_variable=True))
            self._key_of |= dict.fromkeys(new, key)
            self._pins[key] = new
        pin = self._pins.get(key)
        if pin is None or (pin.value.type, pin.value.shape) != (element_type, shape):
            raise NotLowerableError(
                "the variable holds strings, or values of more than one type or shape"
            )
        return pin

    def key_and_pin(self, operand: Operand) -> tuple[Hashable, Pin] | None:
        """The pin that an operand belongs to, if any."""
        key = self._key_of.get(operand)
        return (key, self._pins[key]) if operand in self._key_of else None

    def memory_of(self, operand: Operand) -> Array | None:
        """The array of one of a pin's operands, or None for any other operand."""
        if operand in self._key_of and operand not in self._arrays:
            key = self._key_of[operand]
            self._arrays |= {
                x: aligned_zeros(x.nbytes).view(x.type.dtype).reshape(x.shape)
                for x in self._pins[key]
            }
            if key in self._unpinned:
                self[key] = self._unpinned[key]
        return self._arrays.get(operand)

    def __getitem__(self, key: Hashable) -> Any:
        if self._is_pinned(key):
            return self._arrays[self._pins[key].value].copy()
        return self._unpinned[key]

    def __setitem__(self, key: Hashable, value: Any) -> None:
        self._unpinned[key] = value
        if (pin := self._pins.get(key)) and pin.value in self._arrays:
            memory, given = self._arrays[pin.value], np.asarray(value)
            fits = (given.dtype, given.shape) == (memory.dtype, memory.shape)
            if fits:  # Write it before the flag, so that an interrupt cannot expose a stale value.
                memory[...] = given
            self._arrays[pin.is_set][...] = fits
            if fits:
                del self._unpinned[key]

    def __delitem__(self, key: Hashable) -> None:
        if self._is_pinned(key):
            self._arrays[self._pins[key].is_set][...] = False
            self._unpinned.pop(key, None)
        else:
            del self._unpinned[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(dict.fromkeys([*self._unpinned, *filter(self._is_pinned, [*self._pins])]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _is_pinned(self, key: Hashable) -> bool:
        return key in self._pins and bool(self._arrays.get(self._pins[key].is_set))
