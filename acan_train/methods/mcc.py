"""MCC (Jin et al., 2020): on the target, confuse the classes with each other as little as possible."""

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.losses import class_confusion
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class MCCConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 2.5


class MCC(ClassifierMethod):
    Config = MCCConfig
    aligns_features = False

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.predict(batch.source), self.predict(batch.target)
        return {
            "classification": cross_entropy(source, batch.source_labels),
            "confusion": self.config.weight * class_confusion(context.gather(target), self.config.temperature),
        }
