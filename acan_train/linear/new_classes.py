"""Adding classes to a head from a few labelled clips of the target. The source has no clip of them."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from acan_train.linear.correction import Labelled
from acan_train.linear.ridge import Head, ridge_solver

_ROUNDS, _PENALTY, _SHARPNESS = 3, 0.5, 8.0


def with_new_classes(head: Head, is_known: Tensor, labelled: Labelled, target: Tensor) -> Head:
    """`head` gives the logits of the known classes. A new class gets the clips nearest to its labelled ones."""
    whole = Head(head.weights.new_zeros(len(head.weights), len(is_known)), head.bias.new_zeros(len(is_known)))
    whole.weights[:, is_known], whole.bias[is_known] = head
    if is_known.all():
        return whole
    rows = torch.cat([labelled.rows, target[~labelled.matches(target).any(1)]])
    guesses = is_known.nonzero()[head(rows).argmax(1), 0]
    labels = _nearest(rows, labelled.labels, guesses, is_known)
    centred, best = rows - rows.mean(0), head(rows).amax(1)
    penalty = _PENALTY * float(centred.square().sum(1).mean().clamp(min=1e-6))
    for label in (~is_known).nonzero()[:, 0].tolist():
        # A regression for "this class or not", in which both sides count alike. Where it says yes, the class wins.
        sides = (labels == label).float()
        counts = len(rows) / 2 / torch.where(sides > 0, sides.sum(), (1 - sides).sum()).clamp(min=1)
        centre, scale = counts @ rows / counts.sum(), _SHARPNESS + 2 * best.std(correction=0)
        weights = ridge_solver(rows - centre, penalty, counts) @ (2 * sides - 1)
        whole.weights[:, label], whole.bias[label] = scale * weights, best.mean() - scale * centre @ weights
    return whole


def _nearest(rows: Tensor, given: Tensor, guesses: Tensor, is_known: Tensor) -> Tensor:
    """Each row's class by the nearest mean, where that is a new class. The first rows keep their `given` labels."""
    labels = guesses.clone()
    for _ in range(_ROUNDS):
        labels[: len(given)] = given
        members = one_hot(labels, len(is_known)).float()
        counts = members.sum(0)
        distances = torch.cdist(rows, members.T @ rows / counts.clamp(min=1)[:, None]).square()
        spread = (members * distances).sum() / (len(rows) - counts.count_nonzero()).clamp(min=1)
        # The mean of a few clips is noisy, and so seems far from all other clips and near to its own.
        distances += (2 * members - 1) * spread / counts.clamp(min=1)
        nearest = distances.masked_fill(counts == 0, torch.inf).argmin(1)
        labels = torch.where(is_known[nearest], guesses, nearest)
    labels[: len(given)] = given
    return labels
