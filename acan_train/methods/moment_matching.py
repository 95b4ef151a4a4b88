"""MK-MMD and CORAL, which differ only in how they measure the distance between the domains' features."""

from collections.abc import Callable

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.losses import correlation_alignment, multi_kernel_mmd
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class MatchingConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0


class MomentMatching(ClassifierMethod):
    Config = MatchingConfig
    term: str
    distance: Callable[..., Tensor]

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.outputs(batch.source), self.outputs(batch.target)
        distance = self.distance(context.gather(source.features), context.gather(target.features))
        return {
            "classification": cross_entropy(source.logits, batch.source_labels),
            self.term: self.config.weight * distance,
        }


class MKMMD(MomentMatching):
    revision = 3
    term, distance = "mmd", staticmethod(multi_kernel_mmd)


class CORAL(MomentMatching):
    term, distance = "coral", staticmethod(correlation_alignment)
