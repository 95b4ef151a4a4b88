"""From uint8 clips to an encoder's input."""

import math
from typing import Literal

import torch
from torch import Tensor

from acan_data.store.manifest import Colour
from acan_train.encoders.base import Spec
from acan_train.encoders.convolutions import layout

REVISION = 1
"""Raise it when a clip comes to be normalised differently, so that stored features are not used again."""
ORDINARY_MEAN, ORDINARY_STD = 0.45, 0.225

Levelling = Colour | Literal["clip"]
"""Whose light a clip is corrected for: its domain's, or its own."""

_ORDINARY = Colour(mean=(ORDINARY_MEAN,) * 3, std=(ORDINARY_STD,) * 3)
# Enough for a camera's colour cast, too little to turn a red scene grey.
_CHANNEL_GAINS, _GAMMAS = (0.7, 1.4), (0.3, 1.5)


def normalise(clips: Tensor, levelling: Levelling, spec: Spec) -> Tensor:
    """Makes (B, 3, T, H, W) clips as bright as ordinary video, then applies the encoder's own normalisation."""
    scale, shift = scale_and_shift(levelling, spec).to(clips.device, non_blocking=True)
    clips = levelled(clips.float()) if levelling == "clip" else clips
    return clips.to(torch.float32, copy=True, memory_format=layout(clips.device, 5)).mul_(scale).add_(shift)


def levelled(clips: Tensor) -> Tensor:
    """Each clip on its own: balance the channels, make the brightest hundredth white, and bend the mean to ordinary."""
    means = clips.mean((2, 3, 4), keepdim=True).clamp(min=0.25)
    clips = clips * (means.mean(1, keepdim=True) / means).clamp(*_CHANNEL_GAINS)
    sample = clips[..., ::4, ::4].flatten(1)
    white = sample.topk(max(sample.shape[1] // 100, 1)).values[:, -1, None, None, None, None]
    clips = clips.div_(white.clamp(min=1)).clamp_(1e-6, 1.0)
    gamma = math.log(ORDINARY_MEAN) / clips.mean((1, 2, 3, 4), keepdim=True).clamp(0.01, 0.9).log()
    return clips.log_().mul_(gamma.clamp(*_GAMMAS)).exp_().mul_(255)  # Several times as fast as torch's power.


def scale_and_shift(levelling: Levelling, spec: Spec) -> Tensor:
    colour = _ORDINARY if levelling == "clip" else levelling
    mean, std, encoder_mean, encoder_std = torch.tensor([colour.mean, colour.std, spec.mean, spec.std])
    gain = ORDINARY_STD / std.clamp(min=1 / 255)
    shift = (ORDINARY_MEAN - mean * gain - encoder_mean) / encoder_std
    return torch.stack([gain / 255 / encoder_std, shift]).view(2, 3, 1, 1, 1)
