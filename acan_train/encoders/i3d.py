"""Inception I3D (Carreira and Zisserman, 2017). Names follow the checkpoint of piergiaj/pytorch-i3d."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool3d, pad

from acan_data.system.download import Download
from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import Credit
from acan_train.plugins.options import Options

Triple = tuple[int, int, int]

WEIGHTS = Download(
    ("https://github.com/piergiaj/pytorch-i3d/raw/05783d11f9632b25fe3d50395a9c9bb51f848d6d/models/rgb_imagenet.pt",),
    "git",
    "73a4fd1d87eb3dbd97f33a9779fa1caa3d28111a",
)


class I3D(Encoder):
    credit = Credit("piergiaj/pytorch-i3d", "apache-2.0", labels="Kinetics-400", is_on_the_hub=False)
    spec = Spec(
        pooled_width=1024,
        tap_width=832,
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        origin="Kinetics-400 weights from piergiaj/pytorch-i3d (Apache-2.0).",
    )

    def __init__(self, config: Options) -> None:
        super().__init__(config)
        self.Conv3d_1a_7x7 = Unit(3, 64, kernel=7, stride=2)
        self.Conv3d_2b_1x1 = Unit(64, 64)
        self.Conv3d_2c_3x3 = Unit(64, 192, kernel=3)
        self.Mixed_3b = Inception(192, 64, (96, 128), (16, 32), 32)
        self.Mixed_3c = Inception(256, 128, (128, 192), (32, 96), 64)
        self.Mixed_4b = Inception(480, 192, (96, 208), (16, 48), 64)
        self.Mixed_4c = Inception(512, 160, (112, 224), (24, 64), 64)
        self.Mixed_4d = Inception(512, 128, (128, 256), (24, 64), 64)
        self.Mixed_4e = Inception(512, 112, (144, 288), (32, 64), 64)
        self.Mixed_4f = Inception(528, 256, (160, 320), (32, 128), 128)
        self.Mixed_5b = Inception(832, 256, (160, 320), (32, 128), 128)
        self.Mixed_5c = Inception(832, 384, (192, 384), (48, 128), 128)

    def forward(self, clips: Tensor) -> Features:
        x = _max_pool(self.Conv3d_1a_7x7(clips), (1, 3, 3), (1, 2, 2))
        x = _max_pool(self.Conv3d_2c_3x3(self.Conv3d_2b_1x1(x)), (1, 3, 3), (1, 2, 2))
        x = _max_pool(self.Mixed_3c(self.Mixed_3b(x)), (3, 3, 3), (2, 2, 2))
        tap = self.Mixed_4f(self.Mixed_4e(self.Mixed_4d(self.Mixed_4c(self.Mixed_4b(x)))))
        top = self.Mixed_5c(self.Mixed_5b(_max_pool(tap, (2, 2, 2), (2, 2, 2))))
        return Features(top.mean((2, 3, 4)), tap)

    def load_pretrained(self) -> None:
        self.load_file(WEIGHTS.fetch(Path(torch.hub.get_dir(), "acan")))

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        return {key: value for key, value in published.items() if not key.startswith("logits.")}

    def stages(self) -> list[list[nn.Parameter]]:
        prefixes = ("Conv3d_1", "Conv3d_2", "Mixed_3", "Mixed_4", "Mixed_5")
        return [[value for key, value in self.named_parameters() if key.startswith(prefix)] for prefix in prefixes]


class Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride = (kernel,) * 3, (stride,) * 3
        # Unstrided, "same" padding is even, and the convolution can do it without a copy.
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2 if stride == 1 else 0, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(self.conv3d(x if self.stride[0] == 1 else _pad_same(x, self.kernel, self.stride))).relu_()


class Inception(nn.Module):
    def __init__(self, inputs: int, point: int, wide: tuple[int, int], narrow: tuple[int, int], pool: int) -> None:
        super().__init__()
        self.b0 = Unit(inputs, point)
        self.b1a, self.b1b = Unit(inputs, wide[0]), Unit(*wide, kernel=3)
        self.b2a, self.b2b = Unit(inputs, narrow[0]), Unit(*narrow, kernel=3)
        self.b3b = Unit(inputs, pool)

    def forward(self, x: Tensor) -> Tensor:
        pooled = _max_pool(x, (3, 3, 3), (1, 1, 1))
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(pooled)], dim=1)


def _max_pool(x: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    return max_pool3d(_pad_same(x, kernel, stride), kernel, stride)


def _pad_same(x: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    """TensorFlow's "same" padding, which puts an odd element at the end."""
    totals = [max(k - (size % s or s), 0) for size, k, s in zip(x.shape[2:], kernel, stride, strict=True)]
    return pad(x, [side for total in reversed(totals) for side in (total // 2, total - total // 2)])
