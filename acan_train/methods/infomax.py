"""Information maximisation (Krause et al., 2010): on the target, be sure of each clip and use all the classes."""

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.losses import mutual_information
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class InfoMaxConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0


class InfoMax(ClassifierMethod):
    Config = InfoMaxConfig
    aligns_features = False
    assumes_even_target = True

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.predict(batch.source), self.predict(batch.target)
        return {
            "classification": cross_entropy(source, batch.source_labels),
            "information": -self.config.weight * context.ramp * mutual_information(context.gather(target)),
        }
