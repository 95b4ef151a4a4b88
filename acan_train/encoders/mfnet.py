"""MFNet (Chen et al., "Multi-Fiber Networks for Video Recognition", 2018). Names follow its published checkpoint."""

from collections import OrderedDict

from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import Credit
from acan_train.plugins.options import Options

Triple = tuple[int, int, int]

_FIBERS = 16
_POINT = _UNSTRIDED = (1, 1, 1)


class MFNet(Encoder):
    credit = Credit("cypw/PyTorch-MFNet", labels="Kinetics-400", is_on_the_hub=False)
    spec = Spec(
        pooled_width=768,
        tap_width=384,
        mean=(124 / 255, 117 / 255, 104 / 255),
        std=(1 / (0.0167 * 255),) * 3,
        origin="MFNet3D_Kinetics-400_72.8.pth is linked from the README of https://github.com/cypw/PyTorch-MFNet.",
    )

    def __init__(self, config: Options) -> None:
        super().__init__(config)
        stem = nn.Conv3d(3, 16, (3, 5, 5), stride=(1, 2, 2), padding=(1, 2, 2), bias=False)
        pool = nn.MaxPool3d((1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1))
        self.conv1 = _named(conv=stem, bn=nn.BatchNorm3d(16), relu=nn.ReLU(inplace=True), pool=pool)
        self.conv2 = _stage(16, 96, units=3, stride=(2, 1, 1))
        self.conv3 = _stage(96, 192, units=4, stride=(1, 2, 2))
        self.conv4 = _stage(192, 384, units=6, stride=(1, 2, 2))
        self.conv5 = _stage(384, 768, units=3, stride=(1, 2, 2))
        self.tail = _named(bn=nn.BatchNorm3d(768), relu=nn.ReLU(inplace=True))

    def forward(self, clips: Tensor) -> Features:
        tap = self.conv4(self.conv3(self.conv2(self.conv1(clips))))
        return Features(self.tail(self.conv5(tap)).mean((2, 3, 4)), tap)

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        return {key: value for key, value in published.items() if not key.startswith("classifier.")}


class MultiFiberUnit(nn.Module):
    """Grouped convolutions, the fibers, behind a multiplexer that lets them exchange information."""

    def __init__(self, inputs: int, outputs: int, stride: Triple = _UNSTRIDED) -> None:
        super().__init__()
        opens_stage = inputs != outputs
        self.conv_i1 = _preactivated(inputs, outputs // 4)
        self.conv_i2 = _preactivated(outputs // 4, inputs)
        self.conv_m1 = _preactivated(inputs, outputs, (3, 3, 3), stride, _FIBERS)
        if opens_stage:
            self.conv_m2 = _preactivated(outputs, outputs)
        else:
            self.conv_m2 = _preactivated(outputs, outputs, (1, 3, 3), groups=_FIBERS)
        self.conv_w1 = _preactivated(inputs, outputs, stride=stride) if opens_stage else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv_m2(self.conv_m1(x + self.conv_i2(self.conv_i1(x)))) + self.conv_w1(x)


def _stage(inputs: int, outputs: int, units: int, stride: Triple) -> nn.Sequential:
    rest = {f"B{number:02d}": MultiFiberUnit(outputs, outputs) for number in range(2, units + 1)}
    return _named(B01=MultiFiberUnit(inputs, outputs, stride), **rest)


def _preactivated(
    inputs: int, outputs: int, kernel: Triple = _POINT, stride: Triple = _UNSTRIDED, groups: int = 1
) -> nn.Sequential:
    padding = (kernel[0] // 2, kernel[1] // 2, kernel[2] // 2)
    conv = nn.Conv3d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
    return _named(bn=nn.BatchNorm3d(inputs), relu=nn.ReLU(inplace=True), conv=conv)


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))
