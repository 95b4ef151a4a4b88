"""How much each of a clip's patches moves, and pooling by it."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, avg_pool3d, pad

_CELL = 4
"""Pixels are averaged in squares of this side first, against sensor noise."""
_FLOOR = 1e-4
"""Far below any real motion. Where nothing moves it alone is left, and all patches count alike."""
_MOST_CELLS = 0.6


def motion_map(clips: Tensor, patch: tuple[int, int, int], camera_reach: int = 0) -> Tensor:
    """(B, 3, T, H, W) to a positive (B, T, H, W) / patch: the change between frames, above the clip's median.

    Where the camera moved, by up to `camera_reach` cells, two frames are first laid over each other.
    """
    cells = avg_pool2d(clips.float().mean(1), _CELL)
    change = _least_change(cells[:, :-1], cells[:, 1:], camera_reach)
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


def _least_change(before: Tensor, after: Tensor, reach: int) -> Tensor:
    height, width = before.shape[2:]
    padded, offsets = pad(after, (reach,) * 4, mode="replicate"), range(2 * reach + 1)
    shifted = [padded[..., top : top + height, left : left + width] for top in offsets for left in offsets]
    changes = (torch.stack(shifted) - before).abs()
    best = changes.mean((3, 4), keepdim=True).argmin(0, keepdim=True)
    steadied, plain = changes.gather(0, best.expand(1, -1, -1, height, width))[0], changes[len(shifted) // 2]
    # A shift that follows a person across a blank wall helps only there, and one that fits noise helps half the cells.
    return torch.where((steadied < plain).float().mean((2, 3), keepdim=True) > _MOST_CELLS, steadied, plain)
