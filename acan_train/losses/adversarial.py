"""Domain-adversarial training (Ganin and Lempitsky, 2015)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from acan_train.losses.precision import full_precision


def reverse_gradient(features: Tensor, strength: float = 1.0) -> Tensor:
    """The identity going forward; multiplies the gradient by `-strength` going back."""
    return _Reversal.apply(features, strength)


@full_precision
def domain_cross_entropy(source_logits: Tensor, target_logits: Tensor, source_weights: Tensor | None = None) -> Tensor:
    """Binary cross-entropy of a discriminator, source 0 and target 1, as one mean over both domains."""
    domains = torch.cat([torch.zeros_like(source_logits), torch.ones_like(target_logits)])
    weights = None if source_weights is None else torch.cat([source_weights, torch.ones_like(target_logits)])
    return binary_cross_entropy_with_logits(torch.cat([source_logits, target_logits]), domains, weights)


def domain_accuracy(source_logits: Tensor, target_logits: Tensor) -> Tensor:
    """The share of a discriminator's verdicts that are right. Near 0.5 the domains look alike to it."""
    return torch.cat([source_logits < 0, target_logits >= 0]).float().mean()


class _Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return features.view_as(features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient * -ctx.strength, None
