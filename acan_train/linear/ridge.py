"""Linear heads, and ridge regression.

Throughout, a row is one clip's standardised features, with a mean squared length of about 1.
"""

from typing import NamedTuple

import torch
from torch import Tensor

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
    """How well a head tells the source's classes apart, judged on each clip's score without that clip."""

    gap: Tensor
    """How far a clip's own class scores above the others."""
    noise: Tensor
    """The variance of a score within a class."""
    size: Tensor
    """The scores' root mean square."""
    slope: Tensor
    """The factor that makes calibrated logits of them."""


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
