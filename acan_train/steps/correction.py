"""Correcting a head by a few labelled clips of the target, however they were chosen."""

from torch import Tensor
from torch.nn.functional import one_hot

from acan_train.steps.linear import Head, ridge_solver

_PENALTY = 2.0


def corrected(head: Head, rows: Tensor, labels: Tensor, target: Tensor, gap: Tensor) -> Head:
    """Fits the head's errors on the labelled `rows`, around the centre of all the `target`'s rows.

    Each labelled class counts alike, since which clips get a label says nothing about the target's mix. What the
    errors share is an offset only so far as the labels cover the classes.
    """
    members = one_hot(labels, len(head.bias)).float()
    is_present, centre = members.any(0).float(), target.mean(0)
    counts = len(labels) / is_present.sum() / members.sum(0)[labels]
    errors = gap * (members - 1 / len(head.bias)) - head(rows)
    # A class without a label is only ever pushed down, so half of what is said against it is dropped.
    errors = errors.lerp((errors - (errors @ is_present / is_present.sum())[:, None]) * is_present, 0.5)
    errors = errors * (gap / errors.norm(dim=1, keepdim=True)).clamp(max=1)  # A wrong label has the largest error.
    offset = is_present.mean().square() * (counts @ errors) / (len(labels) + 1)
    usual = max(float((target - centre).square().sum(1).mean()), 0.1)
    change = ridge_solver(rows - centre, _PENALTY * usual, counts) @ (errors - offset)
    return Head(head.weights + change, head.bias + offset - centre @ change)
