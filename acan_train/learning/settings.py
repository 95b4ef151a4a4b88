"""The keys of a recipe that gradient training reads. The optimiser's defaults are the paper's."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from acan_train.evaluation.selection import Selection
from acan_train.models.config import ModelConfig
from acan_train.models.settings import Network
from acan_train.plugins.options import Options, Part


class OptimizerConfig(Options):
    name: Literal["sgd", "adamw"] = "sgd"
    learning_rate: PositiveFloat = 0.005
    encoder_rate: NonNegativeFloat = 0.1
    """A pretrained encoder's rate, as a share of `learning_rate`. One with random weights gets the whole."""
    adapter_rate: NonNegativeFloat = 1.0
    """The adapter's share, under `encode_once`."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    weight_decay: NonNegativeFloat = 1e-4
    schedule: Literal["steps", "cosine"] = "steps"
    milestones: tuple[Annotated[float, Field(ge=0, le=1)], ...] = (0.4, 0.7)
    """Shares of the run after which `steps` divides the rate by 10: epochs 20 and 35 of 50."""
    warmup: float = Field(default=0.0, ge=0, lt=1)


class Fit(Part):
    """A run that takes no gradient steps has no keys for them."""


class Tuning(Part):
    """Gradient steps on the target alone, as SHOT and `acan adapt --labels` take them."""

    read_by = "runs that take gradient steps"

    batch_size: PositiveInt = 8
    """Clips of each domain in a step, over all processes."""
    epochs: PositiveInt = 50
    max_steps: PositiveInt | None = None
    """The run's length, in place of `epochs`. The schedule is fitted to it."""
    optimizer: OptimizerConfig = OptimizerConfig()
    frozen_stages: NonNegativeInt | Literal["all"] = 0
    freeze_batchnorm: bool = False
    """Keep BatchNorm's statistics as they came, in training and in the saved model."""
    compile: bool = False
    """Run the encoder through torch.compile while training."""
    seed: NonNegativeInt = 0

    def count_steps(self, source_videos: int, target_videos: int) -> int:
        """Epochs count both domains for every method, so that the baselines train for as long as the others."""
        return self.max_steps or self.epochs * math.ceil(max(source_videos, target_videos) / self.batch_size)

    def encoder_share(self, network: Network | ModelConfig) -> float:
        """The part of the learning rate that the encoder, or the adapter in its place, gets."""
        return self.optimizer.adapter_rate if network.frozen else self.optimizer.encoder_rate

    def idle_keys(self, network: Network | ModelConfig) -> dict[str, str]:
        idle = {"epochs": "max_steps sets the run's length"} if self.max_steps else {}
        if self.optimizer.schedule != "steps":
            idle["optimizer.milestones"] = "the schedule is not `steps`"
        if network.frozen:
            return idle | dict.fromkeys(["frozen_stages", "optimizer.encoder_rate"], "encode_once freezes the encoder")
        return idle | {"optimizer.adapter_rate": "there is an adapter only under encode_once"}


class Steps(Selection, Tuning):
    """Gradient steps on the source, and the choice among their snapshots."""

    read_by = "methods that take gradient steps on a source"

    balanced: bool = False
    """Draw the source's classes equally often."""
    classifier_only: bool = False
    """Only the method's own layers learn. The encoder, or the adapter, stays as it is."""

    def encoder_share(self, network: Any) -> float:
        return 1 if network.weights == "none" and not network.frozen else super().encoder_share(network)

    def idle_keys(self, network: Any) -> dict[str, str]:
        idle = {} if self.rules else {"snapshots": "the selection rule is `last`"}
        if network.weights == "none":
            idle["optimizer.encoder_rate"] = "an encoder with random weights gets the whole rate"
        return idle | super().idle_keys(network)
