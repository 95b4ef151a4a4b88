"""ACAN (Xu et al., 2024): L = L_y + 0.5 L_vd + L_cd + PCD. A weight of zero turns its term off."""

from typing import Literal

from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder
from acan_train.heads import Discriminator
from acan_train.losses import pcm_norm_penalty, pixel_correlation_discrepancy
from acan_train.methods.base import Batch, Context
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class ACANConfig(ClassifierConfig):
    correlation: Literal[True] = True
    video_domain_weight: NonNegativeFloat = 0.5
    correlation_domain_weight: NonNegativeFloat = 1.0
    pcd_weight: NonNegativeFloat = 1.0
    norm_weight: NonNegativeFloat = 0.0
    """The paper's l2-norm ablation, which takes PCD's place."""
    norm: Literal["fro", "nuc"] = "fro"
    norm_radius: NonNegativeFloat = 25.0
    ramp: bool = False
    """Raise the gradient reversal and PCD from zero by DANN's schedule."""


class ACAN(ClassifierMethod):
    Config = ACANConfig
    config: ACANConfig
    training_only = ("video_discriminator", "correlation_discriminator")

    def __init__(self, encoder: Encoder, num_classes: int, config: ACANConfig) -> None:
        super().__init__(encoder, num_classes, config)
        self.video_discriminator = Discriminator(encoder.spec.pooled_width)
        self.correlation_discriminator = Discriminator(self.classifier.correlation_width)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = self.outputs(batch.source), self.outputs(batch.target)
        strength = context.ramp if self.config.ramp else 1.0
        terms = {"classification": cross_entropy(source.logits, batch.source_labels)}
        if weight := self.config.video_domain_weight:
            terms["video_domain"] = weight * self.video_discriminator.loss(source.pooled, target.pooled, strength)
        if weight := self.config.correlation_domain_weight:
            loss = self.correlation_discriminator.loss(source.correlation, target.correlation, strength)
            terms["correlation_domain"] = weight * loss
        if weight := self.config.pcd_weight:
            inputs = source.pcm, target.pcm, batch.source_labels, target.logits.detach().float().softmax(1)
            terms["pcd"] = weight * strength * pixel_correlation_discrepancy(*map(context.gather, inputs))
        if weight := self.config.norm_weight:
            matrices = context.gather(source.pcm), context.gather(target.pcm)
            terms["pcm_norm"] = weight * pcm_norm_penalty(*matrices, self.config.norm_radius, self.config.norm)
        return terms
