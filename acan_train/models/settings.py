"""The keys of a recipe that describe a new model."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from acan_train import encoders
from acan_train.features.backbones import BackboneConfig
from acan_train.models.config import ModelConfig
from acan_train.plugins.options import Options


class Backbone(Options):
    encoder: str = "mfnet"
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    weights: str = "pretrained"
    """`pretrained`, `none`, or a file."""
    frames: PositiveInt | None = None
    size: PositiveInt | None = None
    """By default, the encoder's own."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"encoder": value} if isinstance(value, str) else value

    def for_a_model(self) -> BackboneConfig:
        """A model names no file or folder."""
        name = encoders.without_folder(self.encoder)
        options = self.encoder_options | ({"variant": name.partition("/")[2]} if name != self.encoder else {})
        return BackboneConfig(encoder=name, encoder_options=options, **self.model_dump(include={"frames", "size"}))


class Network(Backbone):
    method: str = "acan"
    method_options: dict[str, Any] = Field(default_factory=dict)
    encode_once: NonNegativeInt = 0
    """Freeze the whole encoder, and store the features of this many views of each training video."""
    beside: tuple[Backbone, ...] = ()
    """Under `encode_once`, further backbones whose features are joined to the encoder's."""
    stride: PositiveInt | Literal["whole"] = 2
    framing: Literal["crop", "whole"] = "crop"
    """A square cut from the picture, or all of it squeezed into one."""
    level_by_clip: bool = False
    """Correct each clip's light on its own, and not by its domain's colour statistics."""

    @property
    def backbones(self) -> list[Backbone]:
        """`weights: none` holds for them all, but for one that names its own."""
        shared = {"weights": "none"} if self.weights == "none" else {}
        others = (Backbone.model_validate(shared | other.model_dump(exclude_unset=True)) for other in self.beside)
        return [Backbone(**self.model_dump(include=set(Backbone.model_fields))), *others]

    def config_with(self, **facts: Any) -> ModelConfig:
        """`facts` are the keys of the config that the data decides."""
        own = self.model_dump(include={"method", "method_options", "stride", "framing", "level_by_clip"})
        first, *others = (backbone.for_a_model() for backbone in self.backbones)
        return ModelConfig(**own, **dict(first), frozen=bool(self.encode_once), beside=tuple(others), **facts)
