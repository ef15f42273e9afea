"""odml.scaled_dot_product_attention as a custom operator. The composite runs its own subgraph."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lucilite.kernels.bases.tracing import TracedKernel
from lucilite.kernels.errors import KernelError
from lucilite.kernels.numerics.reduction import extreme_of
from lucilite.kernels.numerics.rows import row_sums
from lucilite.kernels.operand import Operand
from lucilite.kernels.operator_view import OperatorView
from lucilite.kernels.registry import register
from lucilite.kernels.type_groups import FLOAT32
from lucilite.models.element_type import Array
from lucilite.models.graph import Shape


@dataclass(frozen=True)
class AttentionOptions:
    """An option that is not positive counts as absent."""

    scale: float = 0.0
    logit_cap: float = 0.0


@register("odml.scaled_dot_product_attention")
class ScaledDotProductAttention(TracedKernel):
    """softmax(scale * queries @ keys + mask) @ values, each as [batch, tokens, heads, depth].

    With fewer heads of keys and values, each serves a group of consecutive heads of queries.
    The compiler turns the traced steps into one `Attention` primitive.
    """

    types = (FLOAT32,)
    input_roles = (None, None, None, "mask")
    differences = (
        "With several queries and several heads of keys, it still computes attention; LiteRT's "
        "result is wrong.",
        "logit_cap caps the scores with tanh, before the mask; LiteRT's own kernel ignores it.",
    )
    options: AttentionOptions

    @classmethod
    def multiply_adds(cls, op: OperatorView) -> int:
        return (math.prod(op.shape(0)) + op.output_size()) * op.shape(1)[1]

    def configure(
        self, queries: Operand, keys: Operand, values: Operand, mask: Operand | None = None
    ) -> Shape:
        for role, x in {"queries": queries, "keys": keys, "values": values}.items():
            x.require_type([FLOAT32], role)
            x.require_rank(4, role=role)
        (batch, tokens, heads, depth), (_, length, groups, _) = queries.shape, keys.shape
        keys.require_shape((batch, length, groups, depth), "keys")
        values.require_shape((batch, length, groups, values.shape[3]), "values")
        if not (length and groups and depth):
            raise KernelError(f"keys {keys} are empty")
        if heads % groups:
            raise KernelError(f"{heads} heads of queries cannot share {groups} heads of keys")
        self.scores_shape = scores = batch, heads, tokens, length
        if mask:
            mask.require_type([FLOAT32], "mask")
            pairs = zip(mask.shape[::-1], scores[::-1], strict=False)
            if mask.rank > 4 or any(size not in (1, full) for size, full in pairs):
                raise KernelError(f"mask {mask} does not broadcast to the scores, {list(scores)}")
        self.require_room(math.prod(scores), "its scores")
        scale = self.options.scale
        self.scale = np.float32(scale if scale > 0 else 1 / math.sqrt(depth))
        return batch, tokens, heads, values.shape[3]

    def execute(self, queries: Array, keys: Array, values: Array, mask: Array | None = None) -> Any:
        (batch, heads, tokens, length), groups = self.scores_shape, keys.shape[2]

        def grouped(x: Array) -> Array:
            """As [batch, groups, heads in a group, tokens, depth], for products to broadcast."""
            return x.transpose(0, 2, 1, 3).reshape(batch, groups, -1, x.shape[1], x.shape[3])

        scores = grouped(queries * self.scale) @ grouped(keys).swapaxes(3, 4)
        if (cap := np.float32(self.options.logit_cap)) > 0:
            scores = np.tanh(scores / cap) * cap
        scores = scores.reshape(self.scores_shape)
        weights = _softmax(scores if mask is None else scores + mask)
        mixed = weights.reshape(batch, groups, -1, tokens, length) @ grouped(values)
        return mixed.reshape(batch, heads, tokens, -1).transpose(0, 2, 1, 3)


def _softmax(scores: Array) -> Any:
    powers = np.exp(scores - extreme_of(np.fmax, scores, -1, keepdims=True))
    return powers / row_sums(powers)
