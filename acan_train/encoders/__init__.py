"""Encoders map normalised clips to features. Other packages add theirs under the entry point `acan.encoders`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.plugins.registry import Registry

__all__ = ["Encoder", "Features", "Spec", "blank", "create", "registry", "without_folder"]

registry: Registry[type[Encoder]] = Registry(
    "encoder",
    Encoder,
    {
        "hf": "acan_train.encoders.transformers_models:TransformersModel",
        "i3d": "acan_train.encoders.i3d:I3D",
        "mfnet": "acan_train.encoders.mfnet:MFNet",
        "small": "acan_train.encoders.small:SmallEncoder",
        "timm": "acan_train.encoders.framewise:Framewise",
        "torchvision": "acan_train.encoders.kinetics:Kinetics",
        "vjepa2": "acan_train.encoders.vjepa:VJEPA",
        "vjepa2-ssv2": "acan_train.encoders.vjepa_pooled:PooledVJEPA",
        "xclip": "acan_train.encoders.xclip:XCLIP",
    },
)


def create(name: str, /, weights: str | Path | None = "pretrained", **options: Any) -> Encoder:
    """`weights` is a file, "pretrained" for the published ones, or "none" for random ones.

    A name such as `timm/resnet50` is the encoder `timm` with the option `variant`.
    """
    encoder = _new(name, options) if weights == "none" else blank(name, **options)
    if weights in ("pretrained", None):
        encoder.load_pretrained()
    elif weights != "none":
        encoder.load_file(Path(str(weights)))
    return encoder


def blank(name: str, /, **options: Any) -> Encoder:
    """An encoder that is about to be given weights. A large one has none until then, since random ones take seconds."""
    with torch.device("meta") if registry.load(name).is_wholly_published else nullcontext():
        return _new(name, options)


def without_folder(name: str) -> str:
    """`hf/some/folder/model` as `hf/model`, for what is shared."""
    family, _, variant = name.partition("/")
    return f"{family}/{Path(variant).resolve().name}" if variant and Path(variant).is_dir() else name


def _new(name: str, options: dict[str, Any]) -> Encoder:
    kind, variant = registry.load(name), name.partition("/")[2]
    options = options | ({"variant": variant} if variant else {})
    return kind(kind.Config.parse(options, f"options for the encoder {name!r}"))
