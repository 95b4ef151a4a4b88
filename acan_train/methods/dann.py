"""DANN (Ganin and Lempitsky, 2015): one discriminator, on what the classifier reads."""

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder
from acan_train.losses import domain_accuracy, domain_cross_entropy
from acan_train.methods.base import Batch, Context
from acan_train.methods.heads import Discriminator
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class DANNConfig(ClassifierConfig):
    weight: NonNegativeFloat = 0.5
    ramp: bool = False


class DANN(ClassifierMethod):
    Config = DANNConfig
    training_only = ("discriminator",)

    def __init__(self, encoder: Encoder, num_classes: int, config: DANNConfig) -> None:
        super().__init__(encoder, num_classes, config)
        self.discriminator = Discriminator(self.classifier.width)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.outputs(batch.source), self.outputs(batch.target)
        strength = context.ramp if self.config.ramp else 1.0
        verdicts = self.discriminator(source.features, strength), self.discriminator(target.features, strength)
        context.measures["domain_accuracy"] = domain_accuracy(*verdicts)
        return {
            "classification": cross_entropy(source.logits, batch.source_labels),
            "domain": self.config.weight * domain_cross_entropy(*verdicts),
        }
