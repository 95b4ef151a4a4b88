"""How common each class is in the target, judged from a head's scores.

A head may favour a class because it is common, or because the new domain pushes all scores that way. Mostly the two
cannot be told apart, and then the head's own counts are the safe guess.
"""

import torch
from torch import Tensor

from acan_train.linear.ridge import Separation

COUNTING_SHARPNESS = 16
"""Times the calibrated slope. It makes a softmax nearly a count of the top classes."""
_NEARLY_EVEN, _RARE = 0.2, 0.05
_ROUNDS = 25
_CLEAR_LEAD, _CLEAR_LEAD_OF_ALL_CLIPS, _TIE = 0.1, 10, 0.015
"""Differences of log-likelihood, for each clip unless the name says otherwise."""


def estimated_mix(scores: Tensor, source: Separation) -> tuple[Tensor, Tensor]:
    """Each class's share, and the `unevenness` of the evidence."""
    counted = (COUNTING_SHARPNESS * source.slope * scores).softmax(1).mean(0)
    even, lean = torch.full_like(counted, 1 / len(counted)), unevenness(counted)
    if lean > 0.01 and _is_even_but_shifted(scores, counted, even, source.gap):
        lean = torch.zeros_like(lean)
    return even.lerp(counted, lean), lean


def with_room_for_rare_classes(given: Tensor, scores: Tensor, clear_lead: Tensor | float) -> Tensor:
    """Given shares are rough, and must not erase a rare class. It keeps the clips in which it has a clear lead."""
    top = scores.topk(2)
    clear = top.indices[top.values[:, 0] - top.values[:, 1] > clear_lead, 0].bincount(minlength=len(given)) / len(
        scores
    )
    mix = torch.where((given > 0) & (given < min(_RARE, 0.5 / len(given))), given.maximum(clear), given)
    return mix / mix.sum()


def unevenness(mix: Tensor) -> Tensor:
    """From 0 to 1. A small lean counts as none, because a head leans that much on an even target."""
    lean = (mix - 1 / len(mix)).abs().sum() / 2 / (1 - 1 / len(mix))
    return 1 / (1 + (_NEARLY_EVEN / lean) ** 6)


def _is_even_but_shifted(scores: Tensor, counted: Tensor, even: Tensor, gap: Tensor) -> bool:
    """Whether equal clusters, moved together, fit the scores clearly better than the counts, and as well as any mix."""
    mean, none = scores.mean(0), torch.zeros_like(even)
    shifted = _likelihood(scores, even, mean, gap, fits_mix=False)
    lead = shifted - _likelihood(scores, counted, none, gap, fits_offset=False)
    if lead < max(_CLEAR_LEAD, _CLEAR_LEAD_OF_ALL_CLIPS / len(scores)):
        return False
    return shifted > max(_likelihood(scores, *start, gap) for start in ((counted, none), (even, mean))) - _TIE


def _likelihood(
    scores: Tensor, mix: Tensor, offset: Tensor, gap: Tensor, fits_mix: bool = True, fits_offset: bool = True
) -> float:
    """Of a mixture with a round Gaussian for each class, fitted by expectation-maximisation from these values."""
    sides = len(mix) - 1
    corners = torch.eye(len(mix), device=mix.device) - 1 / len(mix)
    variance = (scores - scores.mean(0)).square().sum(1).mean() / sides / 2
    for _ in range(_ROUNDS):
        distances = torch.cdist(scores - offset, gap * corners).square()
        joint = mix.clamp(min=1e-4).log() - (distances / variance + sides * variance.log()) / 2
        members = joint.softmax(1)
        expected = members - 1 / len(mix)
        mix = members.mean(0) if fits_mix else mix
        offset = (scores - gap * expected).mean(0) if fits_offset else offset
        gap = (((scores - offset) * expected).sum(1).mean() * len(mix) / sides).clamp(min=1e-3)
        distances = torch.cdist(scores - offset, gap * corners).square()
        variance = ((members * distances).sum(1).mean() / sides).clamp(min=1e-9)
    return float(joint.logsumexp(1).mean())
