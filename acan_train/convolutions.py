"""Setting up any network's convolutions to run fast and right."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d, pad

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def prepare_convolutions(module: nn.Module) -> None:
    """Channels-last is the layout of decoded video, and the one in which convolutions run fastest."""
    for parameter in module.parameters():
        if parameter.dim() in _CHANNELS_LAST:
            parameter.data = parameter.data.to(memory_format=_CHANNELS_LAST[parameter.dim()])
    for layer in module.modules():
        if isinstance(layer, nn.Conv3d) and type(layer).forward is nn.Conv3d.forward and layer.padding_mode == "zeros":
            layer.__class__ = _ShortClipSafeConv3d


class _ShortClipSafeConv3d(nn.Conv3d):
    """Pads time itself when the clip is about as short as the kernel.

    In that case PyTorch's bf16 CPU kernel reads out of bounds, and the weights get a garbage gradient.
    """

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or isinstance(self.padding, str) or input.shape[2] >= 4 * self.padding[0]:
            return super().forward(input)
        time, *space = self.padding
        padded = pad(input, (0, 0, 0, 0, time, time))
        return conv3d(padded, self.weight, self.bias, self.stride, (0, *space), self.dilation, self.groups)
