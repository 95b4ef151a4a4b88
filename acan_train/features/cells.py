"""A frozen encoder's tap, pooled onto a small grid around the motion, so that it is cheap to store."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from acan_train.encoders.motion import motion_map

GRID = (4, 2, 2)
"""Four spans of time, each split across and down at the centre of its motion."""
_PATCH = (2, 16, 16)
_SHARE_OF_THE_MEAN = 0.002
"""Each cell also gets a little of the clip's mean token, which is all that it has if nothing moves in its span."""


def in_cells(tap: Tensor, clips: Tensor) -> Tensor:
    """The (B, C, T, H, W) tap of these normalised clips to (B, cells, C), each a mean that is weighted by motion."""
    times, rows, columns = (torch.arange(side, device=tap.device) for side in tap.shape[2:])
    if any(side < step for side, step in zip(clips.shape[2:], _PATCH, strict=True)):
        clips = interpolate(clips, list(map(max, clips.shape[2:], _PATCH)))
    motion = interpolate(motion_map(clips, _PATCH)[:, None], tap.shape[2:], mode="trilinear")
    motion = motion * (tap[:, :2].abs().sum(1, keepdim=True) > 0)  # An encoder leaves zeros where it skips patches.
    shares = motion / motion.sum((2, 3, 4), keepdim=True).clamp(min=1e-12)
    is_in_span = times * GRID[0] // len(times) == torch.arange(GRID[0], device=tap.device)[:, None]
    spans = (shares * is_in_span[..., None, None])[:, :, None, None]
    cells = spans * _halves(spans, rows[:, None], 2) * _halves(spans, columns, 3)
    weights = cells.flatten(1, 3).flatten(2) + _SHARE_OF_THE_MEAN * shares.flatten(2)
    return (weights / weights.sum(2, keepdim=True).clamp(min=1e-12)) @ tap.flatten(2).mT.float()


def _halves(weights: Tensor, places: Tensor, axis: int) -> Tensor:
    """Along `axis`, how much of each place lies before the centre of the weights, and how much after it."""
    positions = (-3, -2, -1)
    centre = (weights * places).sum(positions, keepdim=True) / weights.sum(positions, keepdim=True).clamp(min=1e-12)
    after = (places - centre + 0.5).clamp(0, 1)
    return torch.cat([1 - after, after], axis)
