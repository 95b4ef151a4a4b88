"""Self-training: the target's clips relabel each other, starting from the source's head and held near it.

docs/method.md gives the reasons, and docs/results.md the tasks on which the constants were chosen.
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from acan_train.linear.class_mix import COUNTING_SHARPNESS, estimated_mix, unevenness, with_room_for_rare_classes
from acan_train.linear.correction import Labelled
from acan_train.linear.ridge import Head, Separation, leverage, parts_of, ridge_solver
from acan_train.losses import bias_for_mix

_ROUNDS = 10
_PENALTY, _CLIPS_AT_THAT_PENALTY = 2.0, 150
_LEVERAGE_REMOVED = 0.7
_SOURCE_KEPT_IF_EVEN, _SOURCE_KEPT_IF_UNEVEN = 0.3, 0.6
_CLEAR_LEAD = 0.15
"""As a share of the source's gap between classes."""
_LABEL_SHARPNESS = 4
"""Times the calibrated slope."""
_CLIPS_FOR_HALF_A_CLASS, _CLIPS_A_CLASS_FOR_FULL_TRUST = 5, 4


def self_train(head: Head, rows: Tensor, source: Separation, mix: Tensor | None, labelled: Labelled) -> Head:
    """A head for the target whose clips are `rows`. `mix` is each class's share of them, if that is known."""
    start, centre, (count, classes) = head(rows), rows.mean(0), (len(rows), len(head.bias))
    spread = _spread(start)
    if count < 2 or spread < 1e-6:
        return head
    # The mix is settled once. Estimated again in each round, it drifts towards one class.
    if mix is None:
        mix, lean = estimated_mix(start, source)
    else:
        mix, lean = with_room_for_rare_classes(mix, start, _CLEAR_LEAD * source.gap), unevenness(mix)

    kept = _SOURCE_KEPT_IF_EVEN + lean * (_SOURCE_KEPT_IF_UNEVEN - _SOURCE_KEPT_IF_EVEN)
    # A rare class has too few clips to relabel each other, and would be swallowed by its neighbours.
    class_trust = 1 / (1 + (_CLIPS_FOR_HALF_A_CLASS / (count * mix)).square())
    centred = rows - centre
    solver = _solver(centred)
    leverages = leverage(centred, solver)

    (positions, which), scores, pseudo_labels = labelled.matches(rows).nonzero().T, start, None
    for _ in range(_ROUNDS):
        logits = _LABEL_SHARPNESS * source.slope * scores
        newest = (logits + bias_for_mix(logits, mix)).softmax(1)
        pseudo_labels = newest if pseudo_labels is None else (pseudo_labels + newest) / 2
        pseudo_labels[positions] = one_hot(labelled.labels[which], classes).float()
        targets = source.gap * (pseudo_labels - pseudo_labels.mean(0))
        weights = kept * head.weights + solver @ targets
        from_others = centred @ weights - _LEVERAGE_REMOVED * leverages * targets
        scores = start.lerp(start.mean(0) + from_others * spread / _spread(from_others), class_trust)

    weights = weights * spread / _spread(centred @ weights)
    learned = head.towards(Head(weights, start.mean(0) - centre @ weights), class_trust)
    sharpness = COUNTING_SHARPNESS * source.slope
    learned = learned._replace(bias=learned.bias + bias_for_mix(sharpness * learned(rows), mix) / sharpness)
    return head.towards(learned, min(count / (_CLIPS_A_CLASS_FOR_FULL_TRUST * classes), 1) ** 2)


def _solver(centred: Tensor) -> Tensor:
    """The mean of a ridge regression on each part, so that no one part's clusters decide."""
    penalty = _PENALTY * max(len(centred) / _CLIPS_AT_THAT_PENALTY, 1)
    parts, solver = parts_of(centred), torch.empty_like(centred)
    for part, own in zip(parts, parts_of(solver), strict=True):
        own.copy_(ridge_solver(part, penalty * _mean_square(part)).T)
    return solver.div_(len(parts)).T


def _mean_square(rows: Tensor) -> float:
    return max(float(rows.square().sum(1).mean()), 1e-6)


def _spread(scores: Tensor) -> Tensor:
    return (scores - scores.mean(0)).square().mean().sqrt().clamp(min=1e-9)
