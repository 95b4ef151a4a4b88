"""From a domain's uint8 clips to an encoder's input."""

import torch
from torch import Tensor

from acan_data.store.manifest import Colour
from acan_train.encoders.base import Spec
from acan_train.encoders.convolutions import layout

ORDINARY_MEAN, ORDINARY_STD = 0.45, 0.225


def normalise(clips: Tensor, colour: Colour, spec: Spec) -> Tensor:
    """Gives the domain the mean and spread of ordinary video, then applies the encoder's own normalisation."""
    scale, shift = scale_and_shift(colour, spec).to(clips.device, non_blocking=True)
    return clips.to(torch.float32, copy=True, memory_format=layout(clips.device, 5)).mul_(scale).add_(shift)


def scale_and_shift(colour: Colour, spec: Spec) -> Tensor:
    mean, std, encoder_mean, encoder_std = torch.tensor([colour.mean, colour.std, spec.mean, spec.std])
    gain = ORDINARY_STD / std.clamp(min=1 / 255)
    shift = (ORDINARY_MEAN - mean * gain - encoder_mean) / encoder_std
    return torch.stack([gain / 255 / encoder_std, shift]).view(2, 3, 1, 1, 1)
