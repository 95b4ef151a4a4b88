"""How unlike the source a clip is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize, one_hot

UNFAMILIAR = 1.0
"""The score that one in twenty of the source's own clips would pass."""
_CLIPS_FOR_HALF_THE_OFFSET = 10


class Familiarity(nn.Module):
    """The cosine distance to the nearest of the source's class means, once the target's own offset is taken away."""

    centre: Tensor
    scale: Tensor
    means: Tensor
    usual: Tensor
    offset: Tensor

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        shapes = {"centre": (width,), "scale": (width,), "means": (classes, width), "usual": (), "offset": (width,)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def learn_source(self, features: Tensor, labels: Tensor, emphasis: Tensor) -> None:
        self.centre, spread = features.mean(0), features.std(0, correction=0)
        self.scale = emphasis / spread.clamp(min=1e-6 + 0.1 * spread.mean())
        points, members = self._standard(features), one_hot(labels, len(self.means)).float()
        sums = members.T @ points
        self.means = sums / members.sum(0).clamp(min=1)[:, None]
        # A source clip is held against its class's mean without itself, as any new clip is.
        own = cosine_similarity(points, sums[labels] - points)[:, None]
        nearest = torch.where(members > 0, own, self._cosines(points)).amax(1)
        self.usual = (1 - nearest).quantile(0.95).clamp(min=1e-6)

    def learn_target(self, features: Tensor, probabilities: Tensor) -> None:
        """The offset is what the predicted classes do not explain."""
        unexplained = self._standard(features).mean(0) - probabilities.mean(0) @ self.means
        self.offset = unexplained * len(features) / (len(features) + _CLIPS_FOR_HALF_THE_OFFSET)

    def forward(self, features: Tensor) -> Tensor:
        return (1 - self._cosines(self._standard(features) - self.offset).amax(1)) / self.usual

    def _standard(self, features: Tensor) -> Tensor:
        return (features - self.centre) * self.scale

    def _cosines(self, points: Tensor) -> Tensor:
        return normalize(points) @ normalize(self.means).T
