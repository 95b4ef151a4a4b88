"""Telling a target's offset from its mix of classes, given only its scores.

Both move the mean score. Removing all of that, as target statistics do, takes class signal from an uneven target. So
the scores are taken for a mixture: a Gaussian for each class, all moved by one offset, which is what the mix leaves.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from acan_train.losses import bias_for_mix

_ROUNDS = 20
_LEAST_GAP_KEPT = 0.5
_TRUST_IN_MIX, _TRUST_IN_OFFSET = 0.7, 0.8
"""Each estimate is held back, or the two would feed on each other until one class was left."""
_CLIPS_A_CLASS = 2
"""A target of this many clips for each class gets half of the correction."""


class Separation(NamedTuple):
    """Of the source's leave-one-out scores."""

    gap: Tensor
    """How far a clip's own class scores above the others."""
    noise: Tensor
    """The variance of a score within a class."""
    size: Tensor
    """Their root mean square."""
    slope: Tensor
    """What makes calibrated logits of them."""


def correct_for_shift(scores: Tensor, source: Separation, known_mix: Tensor | None) -> tuple[Tensor, Tensor]:
    """A slope and a bias for each class, which turn the target's (N, classes) scores into its logits."""
    count, classes = scores.shape
    evidence = count / (count + _CLIPS_A_CLASS * classes)
    # Classes lie closer in a strange domain, by about as much as its scores shrink.
    gap = source.gap * (_size(scores) / source.size).clamp(_LEAST_GAP_KEPT, 1)
    sharpness, even = gap / source.noise, scores.new_full((classes,), 1 / classes)
    offset, prior = torch.zeros_like(even), even
    for _ in range(_ROUNDS):
        mix = (sharpness * (scores - offset) + prior.log()).softmax(1).mean(0) if known_mix is None else known_mix
        offset = evidence * _TRUST_IN_OFFSET * (scores.mean(0) - gap * (mix - even))
        prior = even.lerp(mix, evidence * _TRUST_IN_MIX)
    # Their errors do not shrink with them, so confidence has to fall faster than they do.
    slope = source.slope * (_size(scores - offset) / source.size).clamp(min=0.01, max=1).sqrt()
    bias = slope * (prior.log() / sharpness - offset)
    if known_mix is None:
        return slope, bias
    return slope, bias + evidence * bias_for_mix(slope * scores + bias, known_mix)


def _size(scores: Tensor) -> Tensor:
    return scores.square().mean().sqrt()
