"""DSAN (Zhu et al., 2021): match the domains' features class by class, going by the target's predicted classes."""

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.losses import local_mmd
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class DSANConfig(ClassifierConfig):
    weight: NonNegativeFloat = 0.5


class DSAN(ClassifierMethod):
    Config = DSANConfig

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.outputs(batch.source), self.outputs(batch.target)
        sides = source.features, target.features, batch.source_labels, target.logits.detach().float().softmax(1)
        return {
            "classification": cross_entropy(source.logits, batch.source_labels),
            "local_mmd": self.config.weight * context.ramp * local_mmd(*map(context.gather, sides)),
        }
