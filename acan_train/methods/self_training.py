"""Self-training: the student learns the source's labels, and its teachers' labels for disturbed target clips."""

from copy import deepcopy

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from acan_train.augmentation import jittered, masked, restyled
from acan_train.encoders import Encoder
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class SelfTrainingConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0
    momentum: float = Field(default=0.95, ge=0, lt=1)
    """Of the teacher, a moving average of the student."""
    temperature: PositiveFloat = 0.5
    mask: float = Field(default=0.3, ge=0, lt=1)
    """The share of each target clip that the student cannot see."""
    restyle: float = Field(default=0.5, ge=0, le=1)
    """The share of source clips that take on a target clip's colours and noise."""


class SelfTraining(ClassifierMethod):
    Config = SelfTrainingConfig
    config: SelfTrainingConfig
    training_only = ("teacher",)

    def __init__(self, encoder: Encoder, num_classes: int, config: SelfTrainingConfig) -> None:
        super().__init__(encoder, num_classes, config)
        classifier = deepcopy(self.classifier)
        classifier.dropout.p = 0
        self.teacher = nn.Sequential(deepcopy(encoder), classifier).requires_grad_(False)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        config = self.config
        source = (
            restyled(batch.source, batch.target, config.restyle, context.random) if config.restyle else batch.source
        )
        terms = {"classification": cross_entropy(self.predict(source), batch.source_labels)}
        if not config.weight:
            return terms
        with torch.no_grad():
            labels = (self.teacher(batch.target).logits.float() / config.temperature).softmax(1)
        student = self.predict(masked(jittered(batch.target, context.random), config.mask, context.random))
        agreement = cross_entropy(student, labels, reduction="none") * labels.amax(1)
        return terms | {"self_training": config.weight * context.ramp * agreement.mean()}

    def after_step(self, context: Context) -> None:
        student = [*self.encoder.parameters(), *self.classifier.parameters()]
        for average, parameter in zip(self.teacher.parameters(), student, strict=True):
            if parameter.requires_grad:
                average.lerp_(parameter, 1 - self.config.momentum)
