"""Making predictions agree with a known mix of classes."""

import torch
from torch import Tensor

_ROUNDS = 50


def bias_for_mix(logits: Tensor, mix: Tensor) -> Tensor:
    """What to add to (N, classes) logits for their mean softmax to be `mix`, (classes,). Sinkhorn's iteration."""
    wanted, bias = mix.clamp(min=1e-6).log(), torch.zeros_like(mix)
    for _ in range(_ROUNDS):
        bias = bias + wanted - (logits + bias).log_softmax(1).logsumexp(0).log_softmax(0)
    return bias
