"""Linear heads, and ridge regression.

Throughout, a row is one clip's standardised features, with a mean squared length of about 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

AMPLE_ROWS = 20_000
"""More clips than these hardly change a linear head."""
_PART_WIDTH = 1024
_CHUNK = 1024
"""Rows at a time, so that no second copy of a large table is made."""


class Head(NamedTuple):
    weights: Tensor
    """(width, classes)"""
    bias: Tensor

    @classmethod
    def without_bias(cls, weights: Tensor) -> "Head":
        return cls(weights, torch.zeros_like(weights[0]))

    def __call__(self, rows: Tensor) -> Tensor:
        return rows @ self.weights + self.bias

    def times(self, factor: Tensor) -> "Head":
        return Head(factor * self.weights, factor * self.bias)

    def towards(self, other: "Head", share: Tensor | float) -> "Head":
        """`share` may have a value for each class."""
        return Head(*(own + share * (theirs - own) for own, theirs in zip(self, other, strict=True)))


class Separation(NamedTuple):
    """How well a head tells the source's classes apart."""

    gap: Tensor
    """How far a clip's own class scores above the others."""
    noise: Tensor
    """The variance of a score within a class."""
    size: Tensor
    """The scores' root mean square."""
    slope: Tensor
    """The factor that makes calibrated logits of them."""

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor, counts: Tensor) -> tuple[float, "Separation"]:
        """Also returns the cross-entropy that its slope gives. Each row of `scores` sums to 0; `counts` weigh them."""
        classes, shares = scores.shape[1], counts / counts.sum()
        in_class = one_hot(labels, classes).float()
        gap = (shares @ (scores * in_class).sum(1) * classes / (classes - 1)).clamp(min=1e-3)
        noise = shares @ (scores - group_means(scores, in_class)).square().sum(1) / (classes - 1)
        # Smoothed, or a source without a single error would make the model certain of everything.
        slopes, doubt = torch.logspace(-1, 3, 81, device=scores.device), 1 / len(labels)
        losses = [cross_entropy(slope * scores, labels, reduction="none", label_smoothing=doubt) for slope in slopes]
        loss, best = (torch.stack(losses) @ shares).min(0)
        size = (shares @ scores.square().mean(1)).sqrt()
        return float(loss), cls(gap, noise.clamp(min=1e-6), size.clamp(min=1e-6), slopes[best])


def group_means(rows: Tensor, members: Tensor) -> Tensor:
    """For each row, the mean of its group. `members` is one-hot, (rows, groups)."""
    return members @ (members.T @ rows / members.sum(0).clamp(min=1)[:, None])


def ridge_solver(rows: Tensor, penalty: float, counts: Tensor | None = None) -> Tensor:
    """The (width, N) matrix that turns any (N, classes) targets into their weights. `counts` weigh the rows.

    It solves in the smaller of the two dimensions, so past `width` rows its cost grows only linearly.
    """
    weighted = rows if counts is None else rows * counts[:, None]
    identity = torch.eye(min(rows.shape), device=rows.device)
    if len(rows) < rows.shape[1]:
        return torch.linalg.solve(weighted @ rows.T + penalty * identity, weighted).T
    return torch.linalg.solve(rows.T @ weighted + penalty * identity, weighted.T)


def leverage(rows: Tensor, solver: Tensor) -> Tensor:
    """(N, 1): how much each row's own target counts in its fitted value."""
    return torch.cat(
        [torch.linalg.vecdot(*pair) for pair in zip(rows.split(_CHUNK), solver.T.split(_CHUNK), strict=True)]
    )[:, None]


def parts_of(rows: Tensor) -> tuple[Tensor, ...]:
    """For the default's features, these are V-JEPA 2's mean, trend and pooler, and X-CLIP."""
    return rows.split(_PART_WIDTH, dim=1)
