"""Losses take tensors, return a tensor, and need only torch."""

from acan_train.losses.adversarial import domain_cross_entropy, reverse_gradient
from acan_train.losses.discrepancy import (
    correlation_alignment,
    multi_kernel_mmd,
    pcm_norm_penalty,
    pixel_correlation_discrepancy,
)
from acan_train.losses.uncertainty import (
    attentive_entropy,
    classifier_discrepancy,
    domain_entropy,
    entropy,
    mutual_information,
)

__all__ = [
    "attentive_entropy",
    "classifier_discrepancy",
    "correlation_alignment",
    "domain_cross_entropy",
    "domain_entropy",
    "entropy",
    "multi_kernel_mmd",
    "mutual_information",
    "pcm_norm_penalty",
    "pixel_correlation_discrepancy",
    "reverse_gradient",
]
