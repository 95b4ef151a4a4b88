"""Losses on predictions, which need no labels."""

import torch
from torch import Tensor

from acan_train.losses.precision import full_precision


@full_precision
def entropy(logits: Tensor) -> Tensor:
    """Of each softmax over the last dimension, in nats."""
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


@full_precision
def mutual_information(logits: Tensor) -> Tensor:
    """Between clips and predicted classes: H(mean prediction) - mean H(prediction), from (B, classes) logits."""
    return entropy(logits.log_softmax(1).logsumexp(0)) - entropy(logits).mean()


def domain_entropy(domain_logits: Tensor) -> Tensor:
    """Of a discriminator's verdicts, from one logit each."""
    return entropy(torch.stack([domain_logits, torch.zeros_like(domain_logits)], dim=-1))


def attentive_entropy(logits: Tensor, domain_logits: Tensor) -> Tensor:
    """TA3N (Chen et al., 2019): the mean of (1 + H(domain)) H(class), the first factor detached.

    Shapes: logits (B, classes), domain_logits (B,).
    """
    return ((1 + domain_entropy(domain_logits.detach())) * entropy(logits)).mean()


@full_precision
def classifier_discrepancy(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """MCD (Saito et al., 2018): the mean absolute difference between two (B, classes) softmaxes."""
    return (first_logits.softmax(1) - second_logits.softmax(1)).abs().mean()
