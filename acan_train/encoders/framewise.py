"""Any timm image model, applied to each frame, with a temporal convolution on top."""

import threading
from pathlib import Path
from typing import Any

import timm
import torch
from pydantic import PositiveInt
from timm.models import group_parameters
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import Credit
from acan_train.encoders.weights import HUB_REVISIONS, fetching, load_strictly, read_tensors
from acan_train.plugins.options import Options

_this_thread = threading.local()
"""A timm model that cannot return its tap leaves it here, where no other thread's call can replace it."""


class FramewiseConfig(Options):
    variant: str = "resnet18.a1_in1k"
    tap: int = -2
    """Which of the model's feature maps is the tap, counted from the last."""
    temporal: bool = True
    """Without it, frames are only averaged."""
    image_size: PositiveInt | None = None
    """For models with a fixed input size, such as ViTs, when `size` differs from it."""


class Framewise(Encoder):
    Config = FramewiseConfig
    config: FramewiseConfig
    recipe = "finetune"

    def __init__(self, config: FramewiseConfig) -> None:
        super().__init__(config)
        # Names with a source prefix would make timm read files or repositories that a shared config chose.
        if ":" in config.variant or not timm.is_model(config.variant):
            raise AcanError(f"timm has no model {config.variant!r}. Name one as timm/resnet50.a1_in1k.")
        self.backbone = self._backbone(pretrained=False)
        if not hasattr(self.backbone, "forward_intermediates"):
            tapped = self.backbone.get_submodule(self.backbone.feature_info[config.tap]["module"])
            tapped.register_forward_hook(_keep_tap)
        published = self.backbone.pretrained_cfg
        size = config.image_size or published["input_size"][-1]
        with torch.no_grad():
            pooled, tap = self.eval()._encode_images(torch.zeros(1, 3, size, size))
        self.temporal = TemporalBlock(pooled.shape[1]) if config.temporal else nn.Identity()
        repo_id = published.get("hf_hub_id")
        self.credit = Credit(repo_id or config.variant, published.get("license"), is_on_the_hub=bool(repo_id))
        origin = f"timm's {config.variant} (licence: {published.get('license', 'see its model card')})."
        self.spec = Spec(pooled.shape[1], tap.shape[1], published["mean"], published["std"], 8, size, origin)
        self.train()

    def forward(self, clips: Tensor) -> Features:
        pooled, tap = self._encode_images(clips.transpose(1, 2).flatten(0, 1))
        by_clip = (clips.shape[0], clips.shape[2])
        return Features(self.temporal(pooled.unflatten(0, by_clip)).mean(1), tap.unflatten(0, by_clip).transpose(1, 2))

    def load_pretrained(self) -> None:
        repo_id = self.backbone.pretrained_cfg.get("hf_hub_id")
        pinned = {"hf_hub_id": f"{repo_id}@{HUB_REVISIONS[repo_id]}"} if repo_id in HUB_REVISIONS else {}
        with fetching(f"timm/{self.config.variant}"):
            self.backbone.load_state_dict(self._backbone(True, pretrained_cfg_overlay=pinned).state_dict())

    def published_part(self) -> nn.Module:
        return self.backbone

    def load_file(self, path: Path) -> None:
        heads = self.backbone.pretrained_cfg["classifier"]
        prefixes = tuple(f"{name}." for name in ([heads] if isinstance(heads, str) else heads))
        tensors = {key: value for key, value in read_tensors(path).items() if not key.startswith(prefixes)}
        load_strictly(self.backbone, tensors, str(path))

    def stages(self) -> list[list[nn.Parameter]]:
        return list(group_parameters(self.backbone, self.backbone.group_matcher(coarse=True), True).values())

    def _backbone(self, pretrained: bool, **options: Any) -> Any:
        size: dict[str, Any] = {"img_size": self.config.image_size} if self.config.image_size else {}
        try:
            return timm.create_model(self.config.variant, pretrained, num_classes=0, **size, **options)
        except (RuntimeError, TypeError) as error:
            raise AcanError(f"timm cannot create {self.config.variant!r}: {error}") from None

    def _encode_images(self, images: Tensor) -> tuple[Tensor, Tensor]:
        if hasattr(self.backbone, "forward_intermediates"):
            top, (tap,) = self.backbone.forward_intermediates(images, indices=[self.config.tap])
            return self.backbone.forward_head(top), tap
        return self.backbone(images), vars(_this_thread).pop("tap")


def _keep_tap(module: nn.Module, inputs: object, output: Tensor) -> None:
    _this_thread.tap = output


class TemporalBlock(nn.Module):
    """A residual convolution over (B, T, D) frame features. It starts as the identity, to keep what was pretrained."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.mix, self.out = nn.Conv1d(width, width // 2, 3, padding=1), nn.Linear(width // 2, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, frames: Tensor) -> Tensor:
        return frames + self.out(self.mix(self.norm(frames).mT).relu().mT)
