"""Attention with heads of 64 channels, as V-JEPA 2's pooler and X-CLIP have it."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from acan_train.encoders.int8 import each_of

_HEAD_WIDTH = 64


def attention(layers: Sequence[nn.Module], tokens: Tensor, asking: Tensor | None = None) -> Tensor:
    """`layers` give queries, keys and values. The (B, N, D) `tokens` ask each other, unless others are `asking`."""
    projected = each_of(layers, tokens) if asking is None else [layers[0](asking), *each_of(layers[1:], tokens)]
    query, key, value = (rows.unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2) for rows in projected)
    return scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
