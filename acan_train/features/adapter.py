"""What a method holds as its encoder when the real ones are frozen. Both kinds read rows of features."""

import torch
from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features
from acan_train.features.backbones import Backbones
from acan_train.plugins.options import Options


class Rows(Encoder):
    """Takes a row apart, and learns nothing."""

    shares: Tensor

    def __init__(self, backbones: Backbones) -> None:
        super().__init__(Options())
        self.spec = backbones.spec
        self.register_buffer("shares", backbones.emphasis(), persistent=False)
        # A function: the shape costs a pass of the backbones, and copying this module must not copy them.
        self.tap_grid = lambda: backbones.blanks[0].tap.shape[2:]

    def emphasis(self) -> Tensor:
        return self.shares.clone()

    def forward(self, rows: Tensor) -> Features:
        pooled, tap = rows[:, : self.spec.pooled_width], rows[:, self.spec.pooled_width :]
        grid = self.tap_grid() if tap.shape[1] else (0, 1, 1)
        return Features(pooled, tap.unflatten(1, (*grid, self.spec.tap_width)).movedim(-1, 1))


class Adapter(Rows):
    """Standardises the features, and adds a small correction that starts at zero.

    Its BatchNorm gives each domain statistics of its own, which a transformer would otherwise lack.
    """

    def __init__(self, backbones: Backbones) -> None:
        super().__init__(backbones)
        width = self.spec.pooled_width
        self.pooled_norm = nn.BatchNorm1d(width, affine=False)
        self.tap_norm = nn.BatchNorm3d(self.spec.tap_width, affine=False)
        self.hidden, self.out = nn.Linear(width, width // 4), nn.Linear(width // 4, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, rows: Tensor) -> Features:
        pooled, tap = super().forward(rows)
        pooled = self.pooled_norm(pooled) * self.shares
        if tap.shape[2]:
            tap = self.tap_norm(tap.contiguous(memory_format=torch.channels_last_3d))
        return Features(pooled + self.out(self.hidden(pooled).relu()), tap)
