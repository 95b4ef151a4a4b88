"""Encoders map normalised clips to features. Other packages add theirs under the entry point `acan.encoders`."""

from pathlib import Path
from typing import Any

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.registry import Registry

__all__ = ["Encoder", "Features", "Spec", "create", "registry"]

registry: Registry[type[Encoder]] = Registry(
    "encoder",
    {
        "mfnet": "acan_train.encoders.mfnet:MFNet",
        "small": "acan_train.encoders.small:SmallEncoder",
    },
)


def create(name: str, /, weights: str | Path | None = "pretrained", **options: Any) -> Encoder:
    """`weights` is a file, "pretrained" for the published ones, or "none" for random ones."""
    kind = registry.load(name)
    encoder = kind(kind.Config.parse(options, f"options for the encoder {name!r}"))
    if weights in ("pretrained", None):
        encoder.load_pretrained()
    elif weights != "none":
        encoder.load_file(Path(str(weights)))
    return encoder
