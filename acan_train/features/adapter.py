"""What learns in place of a wholly frozen encoder."""

import math

import torch
from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.plugins.options import Options


def row_parts(features: Features) -> dict[str, Tensor]:
    """Side by side, these are the rows that an `Adapter` reads. A method that needs no tap gets the first alone."""
    return {"pooled": features.pooled, "tap": features.tap.movedim(1, -1).flatten(1)}


class Adapter(Encoder):
    """Standardises a frozen encoder's features, and adds a small correction that starts at zero.

    Its BatchNorm gives each domain statistics of its own, which a transformer would otherwise lack.
    """

    def __init__(self, spec: Spec, example: Features) -> None:
        super().__init__(Options())
        self.spec, width = spec, spec.pooled_width
        self.tap_cell = (*example.tap.shape[3:], spec.tap_width)
        self.pooled_norm = nn.BatchNorm1d(width, affine=False)
        self.tap_norm = nn.BatchNorm3d(spec.tap_width, affine=False)
        self.hidden, self.out = nn.Linear(width, width // 4), nn.Linear(width // 4, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, rows: Tensor) -> Features:
        pooled, tap = rows.tensor_split([self.spec.pooled_width], dim=1)
        pooled, times = self.pooled_norm(pooled), tap.shape[1] // math.prod(self.tap_cell)
        tap = tap.unflatten(1, (times, *self.tap_cell)).movedim(-1, 1)
        if times:
            tap = self.tap_norm(tap.contiguous(memory_format=torch.channels_last_3d))
        return Features(pooled + self.out(self.hidden(pooled).relu()), tap)
