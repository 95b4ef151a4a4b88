"""What a method holds as its encoder when the real ones are frozen. Both kinds read rows of features."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.plugins.options import Options


class Rows(Encoder):
    """Splits a row into its pooled features and its tap, and learns nothing."""

    shares: Tensor

    def __init__(self, spec: Spec, emphasis: Tensor, tap_grid: Callable[[], Sequence[int]] = tuple) -> None:
        """`tap_grid` is a function, because finding the tap's shape costs a pass of the backbones."""
        super().__init__(Options())
        self.spec, self.tap_grid = spec, tap_grid
        self.register_buffer("shares", emphasis, persistent=False)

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

    def __init__(self, spec: Spec, emphasis: Tensor, tap_grid: Callable[[], Sequence[int]]) -> None:
        super().__init__(spec, emphasis, tap_grid)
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
