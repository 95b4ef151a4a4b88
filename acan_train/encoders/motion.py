"""How much each of a clip's patches moves, and pooling by it."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, avg_pool3d

_CELL = 4
"""Pixels are averaged in squares of this side first, against sensor noise."""
_FLOOR = 1e-4
"""Far below any real motion. Where nothing moves it alone is left, and all patches count alike."""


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
