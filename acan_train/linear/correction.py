"""Correcting a head by a few labelled clips of the target, however they were chosen."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from acan_train.linear.ridge import Head, leverage, ridge_solver

_PENALTY = 2.0
_PENALTY_IF_LABELS_LEAD, _HEAD_KEPT_IF_LABELS_LEAD = 0.5, 0.2
_SAME_CLIP = 0.05
"""A distance between rows that rounding on other hardware stays within."""


class Labelled(NamedTuple):
    rows: Tensor
    labels: Tensor

    def matches(self, rows: Tensor) -> Tensor:
        """(len(rows), labelled clips): which of `rows` are the same clip as which labelled one."""
        return torch.cdist(rows, self.rows) < _SAME_CLIP

    def updated(self, rows: Tensor, labels: Tensor) -> "Labelled":
        """A clip's new label replaces its old one."""
        stays = ~self.matches(rows).any(0)
        return Labelled(torch.cat([self.rows[stays], rows]), torch.cat([self.labels[stays], labels]))


def corrected(head: Head, labelled: Labelled, target: Tensor, gap: Tensor) -> Head:
    """The labels nudge the head. They lead only if they cover every class and clearly do better that way."""
    rows, labels = labelled
    if not len(labels):
        return head
    members = one_hot(labels, len(head.bias)).float()
    wanted, is_present = gap * (members - 1 / len(head.bias)), members.any(0).float()
    errors = wanted - head(rows)
    # A class without a label is only ever pushed down, so half of what is said against it is dropped.
    errors = errors.lerp((errors - (errors @ is_present / is_present.sum())[:, None]) * is_present, 0.5)
    errors = errors * (gap / errors.norm(dim=1, keepdim=True)).clamp(max=1)  # A wrong label has the largest error.
    nudged, nudged_hits = _plus_fit(head, rows, members, errors, target, _PENALTY)
    if not is_present.all():
        return nudged

    faint = head.times(gap.new_tensor(_HEAD_KEPT_IF_LABELS_LEAD))
    led, led_hits = _plus_fit(faint, rows, members, wanted - faint(rows), target, _PENALTY_IF_LABELS_LEAD)
    lead = led_hits.float() - nudged_hits.float()
    # Three standard errors of a sign test. Two are too few, because people label the clips that the head finds hard.
    return led if lead.sum() > 3 * lead.norm() else nudged


def _plus_fit(
    head: Head, rows: Tensor, members: Tensor, errors: Tensor, target: Tensor, penalty: float
) -> tuple[Head, Tensor]:
    """The head plus a fit of its errors, and which rows that would get right without their own labels.

    Each labelled class counts alike, since which clips get a label says nothing about the target's mix. What the
    errors share is an offset only so far as the labels cover the classes.
    """
    is_present, centre = members.any(0).float(), target.mean(0)
    counts = len(rows) / is_present.sum() / (members @ members.sum(0))
    offset = is_present.mean().square() * (counts @ errors) / (len(rows) + 1)
    usual = max(float((target - centre).square().sum(1).mean()), 0.1)
    solver = ridge_solver(centred := rows - centre, penalty * usual, counts)
    change, own = solver @ (errors - offset), leverage(centred, solver)
    held_out = head(rows) + offset + (centred @ change - own * (errors - offset)) / (1 - own)
    return Head(head.weights + change, head.bias + offset - centre @ change), held_out.argmax(1) == members.argmax(1)
