"""How unlike the source a clip is."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from acan_train.features.adapter import equal_shares

_PROTOTYPES_A_CLASS, _CLIPS_A_PROTOTYPE, _ROUNDS = 8, 3, 10
UNFAMILIAR = 1.0
"""The score that one in twenty of the source's own clips would pass."""


class Familiarity(nn.Module):
    """The cosine distance to the nearest of a few prototypes of each class, which are means of source clips."""

    centre: Tensor
    scale: Tensor
    prototypes: Tensor
    usual: Tensor

    def __init__(self, prototypes: int, width: int) -> None:
        super().__init__()
        for name, shape in {
            "centre": (width,),
            "scale": (width,),
            "prototypes": (prototypes, width),
            "usual": (),
        }.items():
            self.register_buffer(name, torch.ones(shape))

    @classmethod
    def of(cls, features: Tensor, labels: Tensor, widths: list[int]) -> "Familiarity":
        """`widths` are those of the backbones that lie side by side in the features."""
        new = cls(0, features.shape[1])
        new.centre, spread = features.mean(0), features.std(0, correction=0)
        new.scale = equal_shares(widths) / spread.clamp(min=1e-6 + 0.1 * spread.mean())
        points = new._directions(features)
        new.prototypes = _prototypes(points, labels)
        halves = [(points[half::2], _prototypes(points[1 - half :: 2], labels[1 - half :: 2])) for half in (0, 1)]
        new.usual = torch.cat([_distances(*half) for half in halves]).quantile(0.95).clamp(min=1e-6)
        return new

    def forward(self, features: Tensor) -> Tensor:
        return _distances(self._directions(features), self.prototypes) / self.usual

    def _directions(self, features: Tensor) -> Tensor:
        return normalize((features - self.centre) * self.scale)


def _distances(points: Tensor, prototypes: Tensor) -> Tensor:
    return 1 - (points @ prototypes.T).amax(1)


def _prototypes(points: Tensor, labels: Tensor) -> Tensor:
    """Spherical k-means within each class."""
    found = []
    for members in (points[labels == label] for label in labels.unique()):
        centres = members[: min(max(len(members) // _CLIPS_A_PROTOTYPE, 1), _PROTOTYPES_A_CLASS)]
        for _ in range(_ROUNDS):
            sums = one_hot((members @ centres.T).argmax(1), len(centres)).float().T @ members
            centres = normalize(sums[sums.any(1)] if sums.any() else sums[:1])
        found.append(centres)
    return torch.cat(found)
