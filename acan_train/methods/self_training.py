"""Self-training: the student learns the source's labels, and its teachers' labels for disturbed target clips."""

from copy import deepcopy

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from acan_train.augmentation import jittered, masked, restyled
from acan_train.encoders import Encoder
from acan_train.methods.base import Batch, Context, TrainingData
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class SelfTrainingConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0
    momentum: float = Field(default=0.95, ge=0, lt=1)
    """Of the teacher, a moving average of the student."""
    teacher_weight: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 0.5
    mask: float = Field(default=0.3, ge=0, lt=1)
    """The share of each target clip that the student cannot see."""
    restyle: float = Field(default=0.5, ge=0, le=1)
    """The share of source clips that take on a target clip's colours and noise."""
    zero_shot: NonNegativeFloat = 0.0
    """How much X-CLIP's guess from the class names counts, beside the teacher's."""


class SelfTraining(ClassifierMethod):
    Config = SelfTrainingConfig
    config: SelfTrainingConfig
    training_only = ("teacher",)

    def __init__(self, encoder: Encoder, num_classes: int, config: SelfTrainingConfig) -> None:
        super().__init__(encoder, num_classes, config)
        classifier = deepcopy(self.classifier)
        classifier.dropout.p = 0
        self.teacher = nn.Sequential(deepcopy(encoder), classifier).requires_grad_(False)
        self.guesses: Tensor | None = None

    def prepare(self, data: TrainingData) -> None:
        if self.config.zero_shot:
            from acan_train.zero_shot import zero_shot_logits  # Importing transformers takes seconds.

            logits = zero_shot_logits(data)
            self.guesses = None if logits is None else logits.to(data.device)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        config = self.config
        source = (
            restyled(batch.source, batch.target, config.restyle, context.random) if config.restyle else batch.source
        )
        terms = {"classification": cross_entropy(self.predict(source), batch.source_labels)}
        if not config.weight:
            return terms
        with torch.no_grad():
            opinion = config.teacher_weight * self.teacher(batch.target).logits.float()
            if self.guesses is not None:
                opinion = opinion + config.zero_shot * self.guesses[batch.target_indices]
            labels = (opinion / config.temperature).softmax(1)
        student = self.predict(masked(jittered(batch.target, context.random), config.mask, context.random))
        agreement = cross_entropy(student, labels, reduction="none") * labels.amax(1)
        return terms | {"self_training": config.weight * context.ramp * agreement.mean()}

    def after_step(self, context: Context) -> None:
        student = [*self.encoder.parameters(), *self.classifier.parameters()]
        for average, parameter in zip(self.teacher.parameters(), student, strict=True):
            if parameter.requires_grad:
                average.lerp_(parameter, 1 - self.config.momentum)
