"""Setting up any network's convolutions to run fast and right."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv3d, pad
from torch.nn.modules.batchnorm import _BatchNorm

_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def layout(device: torch.device, dimensions: int) -> torch.memory_format:
    """Channels-last is the layout of decoded video, and the one in which convolutions run fastest.

    On Apple's MPS, BatchNorm is reported to give wrong gradients in it (pytorch/pytorch#175189).
    """
    return torch.contiguous_format if device.type == "mps" else _CHANNELS_LAST[dimensions]


def prepare_convolutions(module: nn.Module, device: torch.device | str = "cpu") -> None:
    """For the device that the module will run on."""
    device = torch.device(device)
    for parameter in module.parameters():
        if parameter.dim() in _CHANNELS_LAST:
            parameter.data = parameter.data.to(memory_format=layout(device, parameter.dim()))
    for layer in module.modules():
        if isinstance(layer, nn.Conv3d) and type(layer).forward is nn.Conv3d.forward and layer.padding_mode == "zeros":
            # A new layer would not do: the network may hold this one in several places, or have hooks on it.
            layer.__class__ = _ShortClipSafeConv3d
        if isinstance(layer, _BatchNorm) and device.type == "mps":
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())  # A permuted input fails too.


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
