"""torchvision's video models, with their Kinetics-400 weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from torchvision.models import get_model, get_model_weights
from torchvision.models.video import S3D, MViT, SwinTransformer3d, VideoResNet

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import Credit
from acan_train.encoders.weights import fetching, load_strictly
from acan_train.plugins.options import Options


def _resnet(model: Any, clips: Tensor) -> Features:
    tap = model.layer3(model.layer2(model.layer1(model.stem(clips))))
    return Features(model.layer4(tap).mean((2, 3, 4)), tap)


def _s3d(model: Any, clips: Tensor) -> Features:
    tap = model.features[:13](clips)
    return Features(model.features[13:](tap).mean((2, 3, 4)), tap)


def _swin(model: Any, clips: Tensor) -> Features:
    tap = model.features[:5](model.pos_drop(model.patch_embed(clips)))
    return Features(model.norm(model.features[5:](tap)).mean((1, 2, 3)), tap.permute(0, 4, 1, 2, 3))


def _mvit(model: Any, clips: Tensor) -> Features:
    tokens = model.pos_encoding(model.conv_proj(clips).flatten(2).mT)  # The first is the class token.
    grid = model.pos_encoding.temporal_size, *model.pos_encoding.spatial_size
    for block in model.blocks[:13]:
        tokens, grid = block(tokens, grid)
    tap = tokens[:, 1:].mT.unflatten(2, grid)
    for block in model.blocks[13:]:
        tokens, grid = block(tokens, grid)
    return Features(model.norm(tokens)[:, 0], tap)


@dataclass(frozen=True)
class Family:
    head: str
    encode: Callable[[Any, Tensor], Features]
    stages: Callable[[Any], list[nn.Module]]


_FAMILIES = {
    VideoResNet: Family("fc", _resnet, lambda model: list(model.children())),
    S3D: Family("classifier", _s3d, lambda model: list(model.features)),
    SwinTransformer3d: Family("head", _swin, lambda model: [model.patch_embed, *model.features]),
    MViT: Family("head", _mvit, lambda model: [nn.ModuleList([model.conv_proj, model.pos_encoding]), *model.blocks]),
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
        inputs = self.published.transforms()
        self.credit = Credit(f"torchvision's {self.published}", labels="Kinetics-400", is_on_the_hub=False)
        origin = f"torchvision's {self.published}."
        self.spec = Spec(
            *_WIDTHS[config.variant], tuple(inputs.mean), tuple(inputs.std), 16, inputs.crop_size[0], origin
        )

    def forward(self, clips: Tensor) -> Features:
        return self.family.encode(self.model, clips)

    def load_pretrained(self) -> None:
        with fetching(f"torchvision/{self.config.variant}"):
            tensors = self.published.get_state_dict(check_hash=True, weights_only=True)
        load_strictly(self, self.own_tensors(tensors), self.published.url)

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        return {f"model.{key}": value for key, value in published.items() if not key.startswith(f"{self.family.head}.")}

    def stages(self) -> list[list[nn.Parameter]]:
        return [stage for module in self.family.stages(self.model) if (stage := list(module.parameters()))]
