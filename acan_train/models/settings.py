"""The keys of a recipe that describe a new model, and how clips are read for any model."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from acan_data.errors import AcanError
from acan_train import encoders, methods
from acan_train.features.backbones import BackboneConfig, Tap
from acan_train.models.config import ModelConfig
from acan_train.plugins.options import Options, Part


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

    def completed(self) -> dict[str, Any]:
        """Its keys, with all that they leave to the encoder written out. No weights are fetched."""
        blank = encoders.blank(self.encoder, **self.encoder_options)
        return self.model_dump() | {
            "encoder_options": blank.config.model_dump(mode="json"),
            "frames": self.frames or blank.spec.frames,
            "size": self.size or blank.spec.size,
        }


class Network(Backbone, Part):
    read_by = "`acan train`, since a saved model decides it for itself"

    method: str = "acan"
    method_options: dict[str, Any] = Field(default_factory=dict)
    encode_once: NonNegativeInt = 0
    """Freeze the whole encoder, and store the features of this many views of each training video."""
    beside: tuple[Backbone, ...] = ()
    """Under `encode_once`, further backbones whose features are joined to the encoder's."""
    tap: Tap = "whole"
    """Under `encode_once`, the tap is stored with every position, or pooled into cells around the motion."""
    start: Literal["ridge", "random"] = "random"
    """Under `encode_once`, the first weights of a head that learns in gradient steps."""
    stride: PositiveInt | Literal["whole"] = 2
    framing: Literal["crop", "whole"] = "crop"
    """A square cut from the picture, or all of it squeezed into one."""
    level_by_clip: bool = False
    """Correct each clip's light on its own, and not by its domain's colour statistics."""

    @property
    def frozen(self) -> bool:
        return self.encode_once > 0

    @property
    def method_class(self) -> type[methods.BaseMethod]:
        return methods.load(self.method)

    @property
    def backbones(self) -> list[Backbone]:
        """`weights: none` holds for them all, but for one that names its own."""
        shared = {"weights": "none"} if self.weights == "none" else {}
        others = (Backbone.model_validate(shared | other.model_dump(exclude_unset=True)) for other in self.beside)
        return [Backbone(**self.model_dump(include=set(Backbone.model_fields))), *others]

    def with_defaults(self) -> Self:
        """With the defaults of its method and its encoders written out."""
        options = methods.configure(self.method, self.method_options).model_dump(mode="json")
        network = self.model_copy(update={"encoder_options": self._for_the_tap() | self.encoder_options})
        first, *others = (backbone.completed() for backbone in network.backbones)
        return self.model_validate(network.model_dump() | first | {"method_options": options, "beside": others})

    def idle_keys(self, network: Any) -> dict[str, str]:
        if not self.frozen:
            return dict.fromkeys(["tap", "start"], "the encoder is not frozen by encode_once")
        if issubclass(self.method_class, methods.Method):
            return {}
        reads_no_tap = self.method_class.needs_tap is methods.BaseMethod.needs_tap
        return dict.fromkeys(["start", *["tap"] * reads_no_tap], f"{self.method} fits the pooled features at once")

    def check(self) -> None:
        """Refuses a network that cannot give its method what that asks for."""
        kind, name, stored = self.method_class, f"The method {self.method}", self.encode_once
        if not stored and self.beside:
            raise AcanError("The backbones under `beside` are frozen, so they need encode_once. Add --set 'beside=[]'.")
        if not stored and not issubclass(kind, methods.Method):
            raise AcanError(f"{name} needs frozen features. Add --set encode_once=1, or choose another method.")
        if stored and issubclass(kind, methods.Method):
            if kind.needs_pixels:
                raise AcanError(f"{name} needs pixels, but encode_once gives it features. Use --recipe finetune.")
            if stored < (views := max(kind.source_views, kind.target_views)):
                raise AcanError(f"{name} needs {views} views of a video, but encode_once stores {stored}. Raise it.")

    def check_tap(self) -> None:
        """Refuses to let a method take the zeros that stand for skipped patches for features."""
        for key, value in self._for_the_tap().items():
            if self.encoder_options[key] != value:
                raise AcanError(
                    f"The method {self.method} reads every position of {self.encoder}'s map, so it needs "
                    f"encoder_options.{key}={value}. Remove that setting from the recipe."
                )

    def config_with(self, **facts: Any) -> ModelConfig:
        """The config of a new model. `facts` are the keys of the config that the data and the run decide."""
        own = self.model_dump(include={"method", "method_options", "tap", "stride", "framing", "level_by_clip"})
        own["start"] = "random" if "start" in self.idle_keys(self) else self.start
        own["pretrained"] = [number for number, backbone in enumerate(self.backbones) if backbone.weights != "none"]
        first, *others = (backbone.for_a_model() for backbone in self.backbones)
        return ModelConfig(**own, **dict(first), frozen=self.frozen, beside=tuple(others), **facts)

    def _for_the_tap(self) -> dict[str, Any]:
        """The encoder's options that make it compute its whole tap, if the method reads that."""
        options = encoders.registry.load(self.encoder).options_for_a_whole_tap
        if not options or (self.frozen and self.tap == "cells"):
            return {}
        blank = encoders.blank(self.encoder, **self.encoder_options)
        return dict(options) if methods.create(self.method, blank, 2, **self.method_options).needs_tap else {}


class Pixels(Part):
    """How clips are read for an encoder that learns."""

    flip: bool = False
    """Mirror half of the training clips. It makes classes that differ by direction look alike."""
    normalise_by_domain: bool = True
    """Give each domain its own colour statistics. Otherwise all get those of the labelled one."""

    @property
    def views(self) -> int:
        """How many of each video are stored."""
        return 1

    def idle_keys(self, network: Network | ModelConfig) -> dict[str, str]:
        return {"normalise_by_domain": "level_by_clip corrects each clip on its own"} if network.level_by_clip else {}


class Frozen(Pixels):
    """How clips are read for frozen encoders, whose features are stored."""

    encode_once: NonNegativeInt = 0

    @property
    def views(self) -> int:
        return max(self.encode_once, 1)

    def idle_keys(self, network: Network | ModelConfig) -> dict[str, str]:
        unmirrored = {"flip": "only the centre view of each video is encoded"} if self.views == 1 else {}
        return super().idle_keys(network) | unmirrored
