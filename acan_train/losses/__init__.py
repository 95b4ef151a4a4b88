"""Losses take tensors, return a scalar, and need only torch."""

from acan_train.losses.adversarial import domain_cross_entropy, reverse_gradient
from acan_train.losses.discrepancy import pixel_correlation_discrepancy

__all__ = ["domain_cross_entropy", "pixel_correlation_discrepancy", "reverse_gradient"]
