"""From the source's head to the target's: its scale, any labels, self-training, and its confidence."""

from typing import NamedTuple

import torch
from torch import Tensor

from acan_train.adaptation.confidence import confidence_factor
from acan_train.adaptation.correction import corrected
from acan_train.adaptation.linear import Head, Separation
from acan_train.adaptation.self_training import Anchors, self_train

_SAME_CLIP = 0.05
"""A distance between rows that rounding on other hardware stays within."""
_NEVER = -30.0


class Labelled(NamedTuple):
    rows: Tensor
    labels: Tensor

    def updated(self, new: "Labelled") -> "Labelled":
        """A clip's new label replaces its old one."""
        stays = ~_are_same(self.rows, new.rows).any(1)
        return Labelled(torch.cat([self.rows[stays], new.rows]), torch.cat([self.labels[stays], new.labels]))


def adapted(
    weights: Tensor, source: Separation, target: Tensor, labelled: Labelled, mix: Tensor | None, self_trains: bool
) -> Head:
    """A head that gives logits. `weights` are the source's, and `target` holds all of the target's rows."""
    head, slope = Head(weights, torch.zeros_like(weights[0])), source.slope
    if self_trains:  # Classes lie closer in a strange domain, and the steps work on scores of the source's size.
        shrinkage = (head(target).square().mean().sqrt() / source.size).clamp(min=0.01)
        head, slope = head.times(1 / shrinkage), slope * confidence_factor(weights, target, shrinkage)
    if len(labelled.labels):
        head = corrected(head, *labelled, target, source.gap)
    if not self_trains:
        return head.times(slope)
    positions, which = _are_same(target, labelled.rows).nonzero().T
    head = self_train(head, target, source, mix, Anchors(positions, labelled.labels[which])).times(slope)
    return head if mix is None else head._replace(bias=head.bias + _NEVER * (mix == 0))


def _are_same(rows: Tensor, others: Tensor) -> Tensor:
    return torch.cdist(rows, others) < _SAME_CLIP
