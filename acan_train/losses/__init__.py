"""Losses take tensors, return a tensor, and need only torch."""

from acan_train.losses.adversarial import domain_accuracy, domain_cross_entropy, reverse_gradient
from acan_train.losses.balance import bias_for_mix
from acan_train.losses.discrepancy import (
    class_weighted_mmd,
    correlation_alignment,
    local_mmd,
    mean_distance,
    multi_kernel_mmd,
    pcm_norm_penalty,
    pixel_correlation_discrepancy,
    squared_distances,
)
from acan_train.losses.uncertainty import (
    attentive_entropy,
    class_confusion,
    classifier_discrepancy,
    domain_entropy,
    entropy,
    mutual_information,
)

__all__ = [
    "attentive_entropy",
    "bias_for_mix",
    "class_confusion",
    "class_weighted_mmd",
    "classifier_discrepancy",
    "correlation_alignment",
    "domain_accuracy",
    "domain_cross_entropy",
    "domain_entropy",
    "entropy",
    "local_mmd",
    "mean_distance",
    "multi_kernel_mmd",
    "mutual_information",
    "pcm_norm_penalty",
    "pixel_correlation_discrepancy",
    "reverse_gradient",
    "squared_distances",
]
