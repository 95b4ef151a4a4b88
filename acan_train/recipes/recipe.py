"""Everything that decides a run's result. The optimiser's defaults are the paper's."""

from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from acan_data.system.text import without_folders
from acan_train.plugins.options import Options
from acan_train.recipes.mix import Mix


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


class Beside(Options):
    """A further frozen backbone. Its name alone will do."""

    encoder: str
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    weights: str = "pretrained"
    frames: PositiveInt | None = None
    size: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"encoder": value} if isinstance(value, str) else value


class Recipe(Options):
    method: str = "acan"
    method_options: dict[str, Any] = Field(default_factory=dict)
    encoder: str = "mfnet"
    encoder_options: dict[str, Any] = Field(default_factory=dict)
    weights: str = "pretrained"
    """`pretrained`, `none`, or a file."""
    frozen_stages: NonNegativeInt | Literal["all"] = 0
    classifier_only: bool = False
    """Only the method's own layers learn. The encoder, or the adapter, stays as it is."""
    freeze_batchnorm: bool = False
    """Keep BatchNorm's statistics as they came, in training and in the saved model."""
    encode_once: NonNegativeInt = 0
    """Freeze the whole encoder, encode this many views of each training video once, and train an adapter on them."""
    beside: tuple[Beside, ...] = ()
    """Under `encode_once`, backbones whose features are joined to the encoder's."""

    frames: PositiveInt | None = None
    size: PositiveInt | None = None
    """By default, the encoder's own."""
    stride: PositiveInt | Literal["whole"] = 2
    framing: Literal["crop", "whole"] = "crop"
    """A square cut from the picture, or all of it squeezed into one."""
    flip: bool = False
    """Mirror half of the training clips. It makes classes that differ by direction look alike."""

    batch_size: PositiveInt = 8
    """Clips of each domain in a step, over all processes."""
    balanced: bool = False
    """Draw the source's classes equally often."""
    epochs: PositiveInt = 50
    max_steps: PositiveInt | None = None
    """The run's length, in place of `epochs`. The schedule is fitted to it."""
    optimizer: OptimizerConfig = OptimizerConfig()
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    compile: bool = False
    """Run the encoder through torch.compile while training."""
    seed: NonNegativeInt = 0
    source_free: Literal["statistics", "shot"] = "statistics"
    """What `acan adapt` does: estimate the target's statistics alone, or train by SHOT first."""

    level_by_clip: bool = False
    """Level each clip's light on its own, and not by a domain's. `normalise_by_domain` then has no say."""
    normalise_by_domain: bool = True
    """Level each domain's colours by its own mean and spread. Otherwise both get the labelled domain's."""
    target_statistics: bool = True
    """Estimate BatchNorm's statistics afresh on the unlabelled target after training."""
    target_mix: Mix = "unknown"
    """How common each class is in the target: `even`, or rough shares by name. Unless known, adaptation holds back."""
    test_clips: PositiveInt = 5
    score_split: Literal["test", "validation", "train"] = "test"
    """Score on `validation` while choosing settings. `train` scores the clips that were adapted on without labels."""
    selection: Literal["last", "source-validation", "nuclear-norm", "information", "oracle"] = "last"
    snapshots: int = Field(default=5, ge=2)
    """How many evenly spaced steps a rule other than `last` chooses from."""
    compare_selection: bool = False
    """Also report what each rule would lose against the oracle. It does not change which model is saved."""

    @property
    def backbones(self) -> list[Beside]:
        """`weights: none` holds for them all, but for one that names its own."""
        shared = {"weights": "none"} if self.weights == "none" else {}
        others = (Beside.model_validate(shared | other.model_dump(exclude_unset=True)) for other in self.beside)
        return [Beside(**self.model_dump(include=set(Beside.model_fields))), *others]

    @property
    def estimates_statistics(self) -> bool:
        """A head that learned under frozen statistics would not fit new ones."""
        return self.target_statistics and not self.freeze_batchnorm

    @property
    def encoder_share(self) -> float:
        """Of the learning rate, for what the method holds as its encoder."""
        if self.encode_once:
            return self.optimizer.adapter_rate
        return 1 if self.weights == "none" else self.optimizer.encoder_rate

    @property
    def rules(self) -> list[str]:
        """The selection rules to work out."""
        every = get_args(Recipe.model_fields["selection"].annotation)
        return [rule for rule in every if rule != "last" and (self.compare_selection or rule == self.selection)]

    def shareable(self) -> "Recipe":
        """Without local folders, which are private."""
        stored = self.model_dump(mode="json")
        may_hold_paths = ("weights", "method_options", "encoder_options", "beside")
        return Recipe(**stored | without_folders({key: stored[key] for key in may_hold_paths}))

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)
