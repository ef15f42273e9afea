"""The constant store: one aligned copy of each array that generated code reads.

A constant is named by the digest of its bytes. So all the shapes, signatures and interpreters in a
process share it, and it is freed with the last program that uses it.
"""

import hashlib
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from lucilite.compiler.cache.disk_cache import CHUNK_BYTES, release_pages
from lucilite.kernels.constants.derived import derived_while_used, is_immutable
from lucilite.kernels.memory import aligned_copy
from lucilite.models.element_type import Array

_store: "WeakValueDictionary[str, SharedConstant]" = WeakValueDictionary()


class Factors(NamedTuple):
    """A constant that is `matrix @ source`, where the source is a stack of smaller matrices."""

    matrix: Array  # float32.
    source: "SharedConstant"
    dtype: str  # Of the source's elements, and of the product's.
    stacked: int  # How many matrices the source holds.


class SharedConstant:
    def __init__(self, digest: str, memory: Array) -> None:
        self.digest = digest
        self.memory = memory  # Bytes. Once they are in a file of the cache, a view of that file.
        self.is_weights = False  # Weights do not depend on shapes, so many programs share them.
        self.location: tuple[str, int] | None = None  # That file's name, and the offset in it.
        self.factors: Factors | None = None  # For a web page to compute it, and not download it.


def find(digest: str) -> SharedConstant | None:
    return _store.get(digest)


def adopt(digest: str, memory: Array) -> SharedConstant:
    """Add bytes that are already aligned, and followed by `READ_SLACK` readable ones."""
    return _store.setdefault(digest, SharedConstant(digest, memory))


def store(values: Array) -> SharedConstant:
    content = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    digest = hashlib.sha256(content.data).hexdigest()[:32]
    return find(digest) or adopt(digest, aligned_copy(content))


def store_tensor(values: Array) -> SharedConstant:
    """A constant that is used as it is. If it is one of the model's, it is hashed only once."""
    return packed(values, np.asarray)() if is_immutable(values) else store(values)


def packed(
    weights: Array, pack: Callable[..., Array], *layout: Hashable
) -> Callable[[], SharedConstant]:
    """A function that stores `pack(weights, *layout)`. It packs each layout of the weights once."""
    return partial(derived_while_used, weights, _pack_and_store, pack, layout)


def _pack_and_store(
    weights: Array, pack: Callable[..., Array], layout: tuple[Hashable, ...]
) -> SharedConstant:
    constant = store(pack(weights, *layout))
    constant.is_weights = True
    if weights.nbytes >= CHUNK_BYTES:  # Or else all the weights end up in memory twice.
        release_pages(weights)
    return constant
