"""Four 3D convolutions: enough for the demo's shapes, and quick for trying out a method."""

from torch import Tensor, nn

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.plugins.options import Options


class SmallEncoder(Encoder):
    spec = Spec(pooled_width=64, tap_width=48, frames=8, size=44)

    def __init__(self, config: Options) -> None:
        super().__init__(config)
        self.lower = nn.Sequential(_block(3, 16, 1), _block(16, 32, 2), _block(32, 48, 1))
        self.top = _block(48, 64, 2)

    def forward(self, clips: Tensor) -> Features:
        tap = self.lower(clips)
        return Features(self.top(tap).mean((2, 3, 4)), tap)


def _block(inputs: int, outputs: int, time_stride: int) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, 3, stride=(time_stride, 2, 2), padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))
