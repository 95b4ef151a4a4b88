"""How much each of a clip's patches moves, and pooling by it."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, avg_pool3d

_CELL = 4
"""Pixels are averaged in squares of this side first, against sensor noise."""
_FLOOR = 1e-4
"""Far below any real motion. Where nothing moves it alone is left, and all patches count alike."""


class Patches(NamedTuple):
    """The N patches of each clip that are encoded."""

    grid: torch.Size
    """How many patches a clip has in time, height and width."""
    positions: Tensor
    """(B, N), in the flattened grid."""
    motion: Tensor
    """(B, N)"""

    @classmethod
    def most_moving(cls, clips: Tensor, patch: tuple[int, int, int], share: float) -> Self:
        motion = motion_map(clips, patch)
        grid = motion.shape[1:]
        positions = most_moving(motion, max(round(share * grid.numel()), 1))
        return cls(grid, positions, motion.flatten(1).gather(1, positions))

    @property
    def times(self) -> Tensor:
        return self.positions // self.grid[1:].numel()

    @property
    def coordinates(self) -> Tensor:
        """(B, N, 3)"""
        _, rows, columns = self.grid
        return torch.stack([self.times, self.positions // columns % rows, self.positions % columns], dim=2)

    def as_map(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The (B, N, D) tokens as a (B, D, T, H, W) map that is zero elsewhere, and the tokens read back from it.

        Pooling what is read back gives the map a gradient, which activation maps need.
        """
        places = self.positions[..., None].expand(-1, -1, tokens.shape[2])
        flat = tokens.new_zeros(tokens.shape[0], self.grid.numel(), tokens.shape[2]).scatter(1, places, tokens)
        return flat.mT.unflatten(2, self.grid), flat.gather(1, places)


def motion_map(clips: Tensor, patch: tuple[int, int, int]) -> Tensor:
    """(B, 3, T, H, W) to a positive (B, T, H, W) / patch: the change between frames, above the clip's median."""
    cells = avg_pool2d(clips.float().mean(1), _CELL)
    change = (cells[:, 1:] - cells[:, :-1]).abs()
    change = torch.cat([change, change[:, -1:]], dim=1)
    by_patch = avg_pool3d(change[:, None], (patch[0], patch[1] // _CELL, patch[2] // _CELL))[:, 0]
    ordered = by_patch.flatten(1).sort().values
    return (by_patch - ordered[:, ordered.shape[1] // 2, None, None, None]).relu() + _FLOOR


def most_moving(motion: Tensor, count: int) -> Tensor:
    """(B, count) flat positions. Among patches that are still, the choice is spread evenly over the clip."""
    motion = motion.flatten(1)
    spread = torch.arange(motion.shape[1], device=motion.device) * 0.618034 % 1
    return (motion + _FLOOR * spread).topk(count).indices


def weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    """(B, N, D) and (B, N) to (B, D). Zero where there is no weight."""
    return (tokens * weights[..., None]).sum(1) / weights.sum(1, keepdim=True).clamp(min=_FLOOR)


def trend_in_time(tokens: Tensor, weights: Tensor, times: Tensor) -> Tensor:
    """(B, N, D) tokens at (B, N) times to their weighted slope, (B, D). It changes sign if a clip is reversed."""
    shares = weights / weights.sum(1, keepdim=True)
    delays = times - (shares * times).sum(1, keepdim=True)
    # The half patch keeps a clip that moves at one moment only from dividing by zero.
    spread = (shares * delays.square()).sum(1, keepdim=True).sqrt() + 0.5
    return (tokens * (shares * delays / spread)[..., None]).sum(1)
