"""ACAN for a target that lacks some of the source's classes, with PADA's class weights (Cao et al., 2018)."""

import torch
from pydantic import Field
from torch import Tensor

from acan_train.encoders import Encoder
from acan_train.methods.acan import ACAN, ACANConfig
from acan_train.methods.base import Context


class PartialACANConfig(ACANConfig):
    memory: float = Field(default=0.95, ge=0, lt=1)
    """How much of the mean prediction each step keeps."""


class PartialACAN(ACAN):
    """Each class counts as much as it is predicted on the target's training clips."""

    Config = PartialACANConfig
    config: PartialACANConfig
    revision = 1
    training_only = (*ACAN.training_only, "mean_prediction")
    mean_prediction: Tensor

    def __init__(self, encoder: Encoder, num_classes: int, config: PartialACANConfig) -> None:
        super().__init__(encoder, num_classes, config)
        self.register_buffer("mean_prediction", torch.full((num_classes,), 1 / num_classes))

    def class_weights(self, target_logits: Tensor, context: Context) -> Tensor:
        predicted = context.gather(target_logits.detach().float().softmax(1)).mean(0)
        self.mean_prediction.lerp_(predicted, 1 - self.config.memory)
        # Eased in, or the first guesses would starve a class before it was learned.
        weights = 1 + context.progress * (self.num_classes * self.mean_prediction - 1)
        context.measures["least_class_weight"] = weights.min()
        return weights
