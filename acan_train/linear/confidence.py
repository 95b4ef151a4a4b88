"""How sure an adapted head should be, judged without labels."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from acan_train.linear.ridge import parts_of

_FEWEST_PARTS, _CLIPS_FOR_HALF_WEIGHT = 3, 10
_AT_FULL_AGREEMENT, _POWER, _MOST = 2.7, 1.5, 1.3


def confidence_factor(weights: Tensor, target: Tensor, shrinkage: Tensor) -> Tensor:
    """What to multiply the source's calibrated slope by. `shrinkage` is the size of the target's scores over its own.

    The source cannot show how often a strange domain misleads a head, but the parts of the features then disagree.
    With few parts or few clips, the only sign is that scores shrink.
    """
    by_shrinkage = shrinkage.clamp(max=1).sqrt()
    if len(parts_of(target)) < _FEWEST_PARTS:
        return by_shrinkage
    by_agreement = (_AT_FULL_AGREEMENT * agreement_of_parts(weights, target).clamp(min=0.1) ** _POWER).clamp(max=_MOST)
    return by_shrinkage.lerp(by_agreement, len(target) / (len(target) + _CLIPS_FOR_HALF_WEIGHT))


def agreement_of_parts(weights: Tensor, target: Tensor) -> Tensor:
    """The mean correlation between one part's scores and those of all the others."""
    pairs = zip(parts_of(target - target.mean(0)), parts_of(weights.T), strict=True)
    scores = torch.stack([rows @ own.T for rows, own in pairs]).flatten(1)
    return cosine_similarity(scores, scores.sum(0) - scores).mean()
