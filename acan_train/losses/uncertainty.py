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


@full_precision
def class_confusion(logits: Tensor, temperature: float = 2.5) -> Tensor:
    """MCC (Jin et al., 2020): the share of each class's probability that goes together with other classes'.

    With P = softmax(logits / temperature), it is the mean of what lies off the diagonal of P' W P, once its rows sum
    to 1. W weighs each clip by 1 + exp(-entropy), detached. Shapes: logits (B, classes).
    """
    probabilities = (logits / temperature).softmax(1)
    certainty = 1 + (-entropy(logits.detach() / temperature)).exp()
    together = probabilities.T @ (certainty[:, None] * probabilities)
    return 1 - (together.diagonal() / together.sum(1).clamp(min=1e-12)).mean()
