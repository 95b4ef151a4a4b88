"""Attention with heads of 64 channels, as V-JEPA 2 and X-CLIP have it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from acan_train.encoders.int8 import each_of

_HEAD_WIDTH = 64
_HAS_AMX = torch.cpu.get_capabilities().get("amx_bf16")


def attention(layers: Sequence[nn.Module], tokens: Tensor, asking: Tensor | None = None) -> Tensor:
    """`layers` give queries, keys and values. The (B, N, D) `tokens` ask each other, unless others are `asking`."""
    projected = each_of(layers, tokens) if asking is None else [layers[0](asking), *each_of(layers[1:], tokens)]
    query, key, value = (rows.unflatten(2, (-1, _HEAD_WIDTH)).transpose(1, 2) for rows in projected)
    return attended(query, key, value)


def attended(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Three times (B, heads, N, width) to (B, N, heads x width)."""
    if key.is_cpu and key.dtype == torch.bfloat16 and not _HAS_AMX:
        # There, torch's own attention is no faster in bf16 than in float32, and plain products are twice as fast.
        mixed = ((query * _HEAD_WIDTH**-0.5).to(key.dtype) @ key.mT).softmax(-1) @ value
    else:
        mixed = scaled_dot_product_attention(query, key, value)
    return mixed.transpose(1, 2).flatten(2)
