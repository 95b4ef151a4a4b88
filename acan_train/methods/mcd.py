"""MCD (Saito et al., 2018): two classifiers learn to disagree on the target, and the encoder to reconcile them."""

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder, Features
from acan_train.losses import classifier_discrepancy
from acan_train.methods.base import Batch, Context, Method, Phase
from acan_train.methods.heads import Classifier
from acan_train.methods.linear_head import LinearHead
from acan_train.methods.source_only import ClassifierConfig


class MCDConfig(ClassifierConfig):
    weight: NonNegativeFloat = 1.0


class MCD(Method, LinearHead):
    Config = MCDConfig
    phases = (Phase("classify"), Phase("disagree", ("first", "second")), Phase("agree", ("encoder",)))

    def __init__(self, encoder: Encoder, num_classes: int, config: MCDConfig) -> None:
        super().__init__(encoder, num_classes, config)
        self.first, self.second = (
            Classifier(encoder.spec, num_classes, config.correlation, config.dropout) for _ in range(2)
        )

    @property
    def needs_tap(self) -> bool:
        return self.config.correlation

    @property
    def last_layers(self) -> list[nn.Linear]:
        return [self.first.linear, self.second.linear]

    def head_inputs(self, clips: Tensor) -> Tensor:
        """With `correlation`, each classifier has a vector of its own, and this holds their mean."""
        encoded = self.encoder(clips)
        return (self.first(encoded).features + self.second(encoded).features) / 2

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        if context.phase == "classify":
            return {"classification": self._classification(batch)}
        if context.phase == "disagree":
            return {
                "classification_again": self._classification(batch, learn_encoder=False),
                "disagreement": -self.config.weight
                * classifier_discrepancy(*self._both(batch.target, learn_encoder=False)),
            }
        return {"discrepancy": self.config.weight * classifier_discrepancy(*self._both(batch.target))}

    def classify(self, encoded: Features) -> Tensor:
        return (self.first(encoded).logits + self.second(encoded).logits) / 2

    def _classification(self, batch: Batch, learn_encoder: bool = True) -> Tensor:
        first, second = self._both(batch.source, learn_encoder)
        return cross_entropy(first, batch.source_labels) + cross_entropy(second, batch.source_labels)

    def _both(self, clips: Tensor, learn_encoder: bool = True) -> tuple[Tensor, Tensor]:
        with torch.set_grad_enabled(learn_encoder and torch.is_grad_enabled()):
            encoded = self.encoder(clips)
        return self.first(encoded).logits, self.second(encoded).logits
