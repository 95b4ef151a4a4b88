"""What an adaptation step is, and what it may know about the target."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from acan_data.errors import AcanError
from acan_data.store.dataset import Split
from acan_train.evaluation.predictions import predict_sample
from acan_train.learning.steps import Trainer
from acan_train.methods import BaseMethod, Method
from acan_train.models.model import Answers, Model
from acan_train.models.reading import Reader
from acan_train.plugins.options import Options


@dataclass(frozen=True)
class Target:
    clips: Split
    """The training clips, without their labels."""
    labelled: Split | None
    """Those of them that `--labels` names."""
    mix: Tensor | None
    """Each class's share, if `--target-mix` gives it."""
    is_even: bool
    reader: Reader
    seed: int
    trainer: Trainer | None
    """None in a run that takes no gradient steps."""

    def answers(self, model: Model) -> Answers:
        """The model's probabilities and features: for up to 20,000 clips if they are stored, and else for 256."""
        return predict_sample(model, self.clips, self.reader)

    def train(self, method: Method, model: Model, **changes: Any) -> None:
        """Trains `method`, which wraps the model's own, on the target's clips. `changes` replace keys of the recipe."""
        if self.trainer is None:
            raise AcanError("An adaptation step that calls `target.train` has to set `trains = True`.")
        settings = self.trainer.settings.model_copy(update={"classifier_only": False} | changes)
        replace(self.trainer, settings=settings).train(method, model, [], self.clips, self.labelled)

    def for_stage(self, name: str) -> "Target":
        """With a trainer that keeps that stage's checkpoints apart from those of the others."""
        return replace(self, trainer=self.trainer and self.trainer.for_stage(name))


class Step:
    """Takes a model and its unlabelled target, and returns an adapted model. It never sees the source's videos."""

    Config: type[Options] = Options
    revision = 1
    follows: type[BaseMethod] = BaseMethod
    """The kind of method that it can adapt."""
    trains = False
    """It calls `target.train`, so it reads the recipe's keys for training."""
    replaces_statistics = False
    """It moves BatchNorm's statistics from the source's towards the target's."""
    meets_mix = False
    """It makes the predictions follow the shares that `--target-mix` gives."""
    assumes_even_target = False
    """It spreads the target evenly over the classes."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def __call__(self, model: Model, target: Target) -> Model:
        """`model` is a copy, so it may be changed in place."""
        raise NotImplementedError
