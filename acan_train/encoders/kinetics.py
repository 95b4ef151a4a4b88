"""torchvision's video models, with their Kinetics-400 weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from torchvision.models import get_model, get_model_weights
from torchvision.models.video import S3D, MViT, SwinTransformer3d, VideoResNet

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.weights import fetching, load_strictly
from acan_train.plugins.options import Options


@dataclass(frozen=True)
class Family:
    head: str
    tapped: str
    stages: Callable[[Any], list[nn.Module]]
    as_map: Callable[[Any], Tensor] = lambda output: output


_FAMILIES = {
    VideoResNet: Family("fc", "layer3", lambda model: list(model.children())),
    S3D: Family("classifier", "features.12", lambda model: list(model.features)),
    SwinTransformer3d: Family(
        "head", "features.4", lambda model: [model.patch_embed, *model.features], lambda x: x.permute(0, 4, 1, 2, 3)
    ),
    MViT: Family(
        "head",
        "blocks.12",
        lambda model: [nn.ModuleList([model.conv_proj, model.pos_encoding]), *model.blocks],
        lambda output: output[0][:, 1:].mT.unflatten(2, output[1]),
    ),
}
_WIDTHS = {
    **dict.fromkeys(("r3d_18", "mc3_18", "r2plus1d_18"), (512, 256)),
    **dict.fromkeys(("swin3d_t", "swin3d_s", "mvit_v1_b", "mvit_v2_s"), (768, 384)),
    "swin3d_b": (1024, 512),
    "s3d": (1024, 832),
}


class KineticsOptions(Options):
    variant: Literal[
        "r3d_18", "mc3_18", "r2plus1d_18", "s3d", "swin3d_t", "swin3d_s", "swin3d_b", "mvit_v1_b", "mvit_v2_s"
    ] = "r2plus1d_18"


class Kinetics(Encoder):
    Config = KineticsOptions
    recipe = "finetune"

    def __init__(self, config: KineticsOptions) -> None:
        super().__init__(config)
        self.model, self.published = get_model(config.variant), get_model_weights(config.variant)["DEFAULT"]
        self.family = _FAMILIES[type(self.model)]
        setattr(self.model, self.family.head, nn.Identity())
        if isinstance(self.model, S3D):
            self.model.avgpool = nn.Identity()  # Its fixed window fits only large clips, and a mean follows it.
        inputs = self.published.transforms()
        origin = f"torchvision's {self.published}."
        self.spec = Spec(
            *_WIDTHS[config.variant], tuple(inputs.mean), tuple(inputs.std), 16, inputs.crop_size[0], origin
        )

    def forward(self, clips: Tensor) -> Features:
        seen: list[Any] = []
        with self.model.get_submodule(self.family.tapped).register_forward_hook(lambda *call: seen.append(call[2])):
            pooled = self.model(clips)
        return Features(pooled, self.family.as_map(seen[0]))

    def load_pretrained(self) -> None:
        with fetching(f"torchvision/{self.config.variant}"):
            tensors = self.published.get_state_dict(check_hash=True, weights_only=True)
        load_strictly(self, self.own_tensors(tensors), self.published.url)

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        return {f"model.{key}": value for key, value in published.items() if not key.startswith(f"{self.family.head}.")}

    def stages(self) -> list[list[nn.Parameter]]:
        return [stage for module in self.family.stages(self.model) if (stage := list(module.parameters()))]
