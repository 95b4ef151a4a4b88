"""The small network that learns in place of frozen encoders."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.plugins.options import Options

LEAST_VARIANCE = 1e-12
"""As for ridge regression, a feature that varies less than this on the source tells nothing."""


class Adapter(Encoder):
    """Standardises rows of stored features, and adds a small correction that starts at zero.

    Its BatchNorm gives each domain statistics of its own, which a transformer would otherwise lack. If it
    `holds_statistics`, both domains keep the source's while it trains, as a head that starts from ridge expects.
    """

    shares: Tensor

    def __init__(
        self, spec: Spec, emphasis: Tensor, tap_grid: Callable[[], Sequence[int]], holds_statistics: bool
    ) -> None:
        """`tap_grid` is a function, because finding the tap's shape costs a pass of the backbones."""
        super().__init__(Options())
        self.holds_statistics = holds_statistics
        self.spec, self.tap_grid, width = spec, tap_grid, spec.pooled_width
        self.register_buffer("shares", emphasis, persistent=False)
        self.pooled_norm = nn.BatchNorm1d(width, eps=LEAST_VARIANCE if holds_statistics else 1e-5, affine=False)
        self.tap_norm = nn.BatchNorm3d(spec.tap_width, affine=False)
        self.hidden, self.out = nn.Linear(width, width // 4), nn.Linear(width // 4, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.holds_statistics)

    def emphasis(self) -> Tensor:
        return self.shares.clone()

    def forward(self, rows: Tensor) -> Features:
        pooled, tap = rows[:, : self.spec.pooled_width], rows[:, self.spec.pooled_width :]
        grid = self.tap_grid() if tap.shape[1] else (0, 1, 1)
        pooled = self.pooled_norm(pooled) * self.shares
        tap = tap.unflatten(1, (*grid, self.spec.tap_width)).movedim(-1, 1)
        if tap.shape[2]:
            tap = self.tap_norm(tap.contiguous(memory_format=torch.channels_last_3d))
        return Features(pooled + self.out(self.hidden(pooled).relu()), tap)
