"""Everything that decides a run's result. Each stage's keys are defined beside that stage."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from acan_train.adaptation.mix import Mix
from acan_train.evaluation.selection import Selection
from acan_train.models.settings import Network
from acan_train.training.settings import Training


class Recipe(Selection, Training, Network):
    adapt: tuple[str, ...] | None = None
    """The adaptation steps, in order. By default, those that the method names."""
    step_options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    target_mix: Mix = "unknown"
    """How common each class is in the target: `even`, or rough shares by name."""

    flip: bool = False
    """Mirror half of the training clips. It makes classes that differ by direction look alike."""
    normalise_by_domain: bool = True
    """Give each domain its own colour statistics. Otherwise all get those of the labelled one."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    test_clips: PositiveInt = 5
    score_split: Literal["test", "validation", "train"] = "test"
    """Score on `validation` while choosing settings. `train` scores the clips that were adapted on without labels."""
