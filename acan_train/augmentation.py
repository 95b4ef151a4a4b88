"""Changing normalised (B, 3, T, H, W) clips on the device. `random` is a method's `context.random`."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import interpolate

Random = Callable[..., Tensor]

_CLIP = (2, 3, 4)
_MASK_GRID = 7


def masked(clips: Tensor, share: float, random: Random) -> Tensor:
    """Blank about this share of a grid's cells, the same in every frame, so that no frame gives them away."""
    keep = (random(len(clips), 1, _MASK_GRID, _MASK_GRID) >= share).to(clips.dtype)
    return clips * interpolate(keep, clips.shape[-2:]).unsqueeze(2)


def jittered(clips: Tensor, random: Random) -> Tensor:
    """Random contrast, brightness and tint for each clip."""
    contrast, brightness, tint = (2 * random(len(clips), channels, 1, 1, 1) - 1 for channels in (1, 1, 3))
    return clips * (1 + 0.4 * contrast) + (0.4 * brightness + 0.15 * tint)


def restyled(source: Tensor, target: Tensor, chance: float, random: Random) -> Tensor:
    """Give some source clips the colour statistics and the noise level of the target clip beside them.

    It measures the target, and assumes nothing about it: towards a clean, bright target it adds no noise.
    """
    (source_std, source_mean), (target_std, target_mean) = (
        torch.std_mean(x, _CLIP, keepdim=True) for x in (source, target)
    )
    matched = (source - source_mean) * (target_std / (source_std + 1e-3)).clamp(max=3) + target_mean
    missing = (_noise_level(target).square() - _noise_level(matched).square()).clamp(min=0).sqrt()
    noise = (random(*source.permute(0, 2, 3, 4, 1).shape).permute(0, 4, 1, 2, 3) - 0.5) * 12**0.5
    return torch.where(random(len(source), 1, 1, 1, 1) < chance, matched + missing * noise, source)


def _noise_level(clips: Tensor) -> Tensor:
    """Donoho's estimate: the median finest diagonal detail, which edges hardly move."""
    rows = clips[..., 0:-1:2, :] - clips[..., 1::2, :]
    diagonal = (rows[..., 0:-1:2] - rows[..., 1::2]) / 2
    return diagonal.abs().flatten(2).median(2).values[..., None, None, None] / 0.6745
