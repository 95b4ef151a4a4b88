"""From a domain's uint8 clips to an encoder's input."""

import torch
from torch import Tensor, nn

from acan_data.store.manifest import Colour
from acan_train.encoders import Spec
from acan_train.encoders.convolutions import layout

ORDINARY_MEAN, ORDINARY_STD = 0.45, 0.225


class Normaliser(nn.Module):
    """Gives the domain the mean and spread of ordinary video, then applies the encoder's own normalisation."""

    scale: Tensor
    shift: Tensor

    def __init__(self, colour: Colour, spec: Spec) -> None:
        super().__init__()
        mean, std, encoder_mean, encoder_std = (
            torch.tensor(values).view(3, 1, 1, 1) for values in (colour.mean, colour.std, spec.mean, spec.std)
        )
        gain = ORDINARY_STD / std.clamp(min=1 / 255)
        self.register_buffer("scale", gain / 255 / encoder_std, persistent=False)
        self.register_buffer("shift", (ORDINARY_MEAN - mean * gain - encoder_mean) / encoder_std, persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        clips = clips.to(self.scale.device, non_blocking=True)
        return clips.to(self.scale.dtype, memory_format=layout(clips.device, 5)).mul_(self.scale).add_(self.shift)
