"""CDAN (Long et al., 2018): one discriminator, on the features crossed with the predicted classes."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder
from acan_train.losses import domain_accuracy, domain_cross_entropy
from acan_train.methods.base import Batch, Context
from acan_train.methods.dann import DANNConfig
from acan_train.methods.heads import Discriminator, Outputs
from acan_train.methods.source_only import ClassifierMethod

_WIDEST_OUTER_PRODUCT, _RANDOM_WIDTH = 4096, 1024


class CDAN(ClassifierMethod):
    Config = DANNConfig
    training_only = ("discriminator", "feature_map", "class_map")
    feature_map: Tensor
    class_map: Tensor

    def __init__(self, encoder: Encoder, num_classes: int, config: DANNConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width = self.classifier.width
        random_width = _RANDOM_WIDTH if width * num_classes > _WIDEST_OUTER_PRODUCT else 0
        self.register_buffer("feature_map", torch.randn(width, random_width))
        self.register_buffer("class_map", torch.randn(num_classes, random_width))
        self.discriminator = Discriminator(random_width or width * num_classes)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.outputs(batch.source), self.outputs(batch.target)
        strength = context.ramp if self.config.ramp else 1.0
        verdicts = [self.discriminator(self._crossed(domain), strength) for domain in (source, target)]
        context.measures["domain_accuracy"] = domain_accuracy(*verdicts)
        return {
            "classification": cross_entropy(source.logits, batch.source_labels),
            "domain": self.config.weight * domain_cross_entropy(*verdicts),
        }

    def _crossed(self, outputs: Outputs) -> Tensor:
        """The outer product or, where that would be too wide, a random map with the same inner products on average."""
        probabilities = outputs.logits.detach().softmax(1)
        if not self.class_map.numel():
            return (probabilities[:, :, None] * outputs.features[:, None]).flatten(1)
        return (outputs.features @ self.feature_map) * (probabilities @ self.class_map) / _RANDOM_WIDTH**0.5
