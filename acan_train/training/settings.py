"""The keys of a recipe that gradient training reads. The optimiser's defaults are the paper's."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from acan_train.plugins.options import Options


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


class Training(Options):
    batch_size: PositiveInt = 8
    """Clips of each domain in a step, over all processes."""
    balanced: bool = False
    """Draw the source's classes equally often."""
    epochs: PositiveInt = 50
    max_steps: PositiveInt | None = None
    """The run's length, in place of `epochs`. The schedule is fitted to it."""
    optimizer: OptimizerConfig = OptimizerConfig()
    frozen_stages: NonNegativeInt | Literal["all"] = 0
    classifier_only: bool = False
    """Only the method's own layers learn. The encoder, or the adapter, stays as it is."""
    freeze_batchnorm: bool = False
    """Keep BatchNorm's statistics as they came, in training and in the saved model."""
    compile: bool = False
    """Run the encoder through torch.compile while training."""
    seed: NonNegativeInt = 0
