"""All that describes a model, apart from its weights."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from acan_data.loading.views import ClipShape
from acan_data.spans import Windows
from acan_data.store.manifest import Colour
from acan_data.store.provenance import Cut
from acan_data.system.files import stored_json
from acan_data.video.scaling import Scaling
from acan_train import methods
from acan_train.encoders.normalisation import Levelling
from acan_train.features.backbones import BackboneConfig, Tap
from acan_train.models.migrations import upgraded_config
from acan_train.plugins.options import Options

FORMAT_VERSION = 4


class Published(Options):
    """A frozen backbone's weights on the Hub."""

    repo_id: str
    revision: str = Field(pattern=r"^[0-9a-f]{40}$")
    sha256: str
    """Of the backbone's tensors."""


class ModelConfig(Options):
    format_version: int = FORMAT_VERSION
    classes: list[str]
    method: str
    method_options: dict[str, Any]
    encoder: str
    encoder_options: dict[str, Any]
    frames: PositiveInt
    size: PositiveInt
    frozen: bool = False
    """The method reads rows of the encoders' features, not pixels."""
    beside: tuple[BackboneConfig, ...] = ()
    tap: Tap = "whole"
    start: Literal["ridge", "random"] = "random"
    published: dict[int, Published] = Field(default_factory=dict)
    """By number, the frozen backbones whose weights a run names and does not write again."""
    stride: PositiveInt | Literal["whole"]
    stride_by_time: bool = True
    """Before format 3, a stride counted a video's own frames at any rate."""
    framing: Literal["crop", "whole"] = "crop"
    level_by_clip: bool = False
    exact: bool = True
    """Frozen backbones run in float32, whatever the device is fastest in."""
    int8: bool = False
    """They may run in 8-bit integers, on a processor that is fastest in those."""
    test_clips: PositiveInt
    domain: str
    colour: Colour
    batchnorm_statistics: Literal["target", "training", "none"] = "training"
    class_bias: tuple[float, ...] = ()
    """Added to the logits, to give the target's known mix of classes."""
    knows_source: bool = False
    """It holds the source's class means, to tell unfamiliar clips by."""
    still_classes: tuple[str, ...] | None = None
    """The source's classes in which often nothing moves. Models before format 3 do not know theirs."""
    labelled_clips: tuple[str, ...] = ()
    """The content digests of the target clips whose labels it learned from. No score counts them."""
    labelled_cuts: tuple[Cut, ...] = ()
    """Where those clips, and the source's segments, lie in their recordings. No score of recordings counts them."""
    pretrained: tuple[int, ...] | None = None
    """The numbers of the backbones that did not start from random weights. Models before format 4 do not say."""
    scaling: Scaling = Scaling.to(576)
    windows: Windows = Windows()
    """How its dataset's videos became clips, so that a new video goes the same way."""

    @property
    def backbones(self) -> list[BackboneConfig]:
        return [BackboneConfig(**self.model_dump(include=set(BackboneConfig.model_fields))), *self.beside]

    @property
    def method_class(self) -> type[methods.BaseMethod]:
        return methods.load(self.method)

    @property
    def skips_stillness(self) -> bool:
        """Whether the quiet parts of a recording are left out. They are not if a class looks like them."""
        return self.still_classes == ()

    @property
    def shape(self) -> ClipShape:
        """Of the clips that the model takes."""
        frames, size = (max(getattr(backbone, side) for backbone in self.backbones) for side in ("frames", "size"))
        return ClipShape(frames, size, self.stride, self.method_class.clips, self.framing, self.stride_by_time)

    @property
    def levelling(self) -> Levelling:
        return "clip" if self.level_by_clip else self.colour


def read_config(path: Path) -> ModelConfig:
    with stored_json(path, FORMAT_VERSION, "the config of an ACAN model") as stored:
        return ModelConfig.parse(upgraded_config(stored), str(path))
