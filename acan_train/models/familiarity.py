"""How unlike the source a clip is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot, pad

from acan_train.linear.ridge import leverage, ridge_solver

UNFAMILIAR = 1.0
"""Only 5% of the source's own clips score higher than this."""
_CLIPS_FOR_HALF_THE_OFFSET = 10
_PENALTY = 0.7


class Familiarity(nn.Module):
    """How little a clip points towards any of the source's classes, once the target's own offset is taken away."""

    centre: Tensor
    scale: Tensor
    means: Tensor
    directions: Tensor
    """A ridge regression's weights for each class, which leave out what varies within the classes."""
    best: Tensor
    usual: Tensor
    offset: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        shapes = {"centre": (width,), "scale": (width,), "means": (classes, width), "usual": (), "offset": (width,)}
        shapes |= {"directions": (classes, width), "best": ()}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def learn_source(self, features: Tensor, labels: Tensor, emphasis: Tensor) -> None:
        self.centre, spread = features.mean(0), features.std(0, correction=0)
        self.scale = emphasis / spread.clamp(min=1e-6 + 0.1 * spread.mean())
        points, members = self._standard(features), one_hot(labels, len(self.means)).float()
        self.means = members.T @ points / members.sum(0).clamp(min=1)[:, None]
        points, targets = normalize(points), members - members.mean(0)
        solver = ridge_solver(points, _PENALTY)
        self.directions, own = (solver @ targets).T.contiguous(), leverage(points, solver)
        # A source clip is scored as if it had been left out, as any new clip is.
        scores = ((points @ self.directions.T - own * targets) / (1 - own)).amax(1)
        self.best = scores.max()
        self.usual = (self.best - scores).quantile(0.95).clamp(min=1e-6)

    def learn_target(self, features: Tensor, probabilities: Tensor) -> None:
        """The offset is what the predicted classes do not explain."""
        unexplained = self._standard(features).mean(0) - probabilities.mean(0) @ self.means
        self.offset = unexplained * len(features) / (len(features) + _CLIPS_FOR_HALF_THE_OFFSET)

    def add_classes(self, count: int) -> None:
        self.means, self.directions = (pad(rows, (0, 0, 0, count)) for rows in (self.means, self.directions))

    def forward(self, features: Tensor) -> Tensor:
        scores = normalize(self._standard(features) - self.offset) @ self.directions.T
        return (self.best - scores.amax(1)).clamp(min=0) / self.usual

    def _standard(self, features: Tensor) -> Tensor:
        return (features - self.centre) * self.scale
