"""Information maximisation (Krause et al., 2010): on the target, be sure of each clip and use all the classes."""

from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder
from acan_train.losses import mutual_information
from acan_train.methods.base import Batch, Context, Phase
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class InfoMaxConfig(ClassifierConfig):
    dropout: float = Field(default=0.8, ge=0, lt=1)
    weight: NonNegativeFloat = 1.0
    classifier_only: bool = False
    """A linear classifier can be sure only by finding real clusters; deeper layers can memorise their guesses."""


class InfoMax(ClassifierMethod):
    Config = InfoMaxConfig

    def __init__(self, encoder: Encoder, num_classes: int, config: InfoMaxConfig) -> None:
        super().__init__(encoder, num_classes, config)
        if config.classifier_only:
            self.phases = (Phase(parts=("classifier",)),)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.predict(batch.source), self.predict(batch.target)
        return {
            "classification": cross_entropy(source, batch.source_labels),
            "information": -self.config.weight * context.ramp * mutual_information(context.gather(target)),
        }
