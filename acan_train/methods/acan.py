"""ACAN (Xu et al., 2024): L = L_y + 0.5 L_vd + L_cd + PCD. A weight of zero turns its term off."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder
from acan_train.losses import (
    class_weighted_mmd,
    domain_accuracy,
    domain_cross_entropy,
    mean_distance,
    pcm_norm_penalty,
    squared_distances,
)
from acan_train.methods.base import Batch, Context
from acan_train.methods.heads import Attention, Discriminator
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod


class ACANConfig(ClassifierConfig):
    correlation: Literal[True] = True
    video_domain_weight: NonNegativeFloat = 0.5
    correlation_domain_weight: NonNegativeFloat = 1.0
    pcd_weight: NonNegativeFloat = 1.0
    pcd_self_pairs: bool = True
    """If not, PCD leaves out each clip's pair with itself."""
    attention: Attention = "dot"
    norm_weight: NonNegativeFloat = 0.0
    """The paper's l2-norm ablation, which takes PCD's place."""
    norm: Literal["fro", "nuc"] = "fro"
    norm_radius: NonNegativeFloat = 25.0
    ramp: bool = False
    """Raise the gradient reversal and PCD from zero by DANN's schedule."""


class ACAN(ClassifierMethod):
    Config = ACANConfig
    config: ACANConfig
    revision = 2
    training_only: tuple[str, ...] = ("video_discriminator", "correlation_discriminator")

    def __init__(self, encoder: Encoder, num_classes: int, config: ACANConfig) -> None:
        super().__init__(encoder, num_classes, config)
        assert self.classifier.correlation
        self.classifier.correlation.attention = config.attention
        self.video_discriminator = Discriminator(encoder.spec.pooled_width)
        self.correlation_discriminator = Discriminator(self.classifier.correlation_width)

    def class_weights(self, target_logits: Tensor, context: Context) -> Tensor:
        """How much each of the source's classes counts, in every term."""
        return target_logits.new_ones(self.num_classes, dtype=torch.float32)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target, config = self.outputs(batch.source), self.outputs(batch.target), self.config
        strength = context.ramp if config.ramp else 1.0
        class_weights = self.class_weights(target.logits, context)
        clip_weights = class_weights[batch.source_labels]
        errors = cross_entropy(source.logits, batch.source_labels, reduction="none")
        terms = {"classification": (clip_weights * errors).mean()}

        def align(name: str, weight: float, discriminator: Discriminator, *features: Tensor) -> None:
            if weight:
                verdicts = [discriminator(domain, strength) for domain in features]
                terms[name] = weight * domain_cross_entropy(verdicts[0], verdicts[1], clip_weights)
                context.measures[f"{name}_accuracy"] = domain_accuracy(*verdicts)

        align("video_domain", config.video_domain_weight, self.video_discriminator, source.pooled, target.pooled)
        correlations = source.correlation, target.correlation
        align("correlation_domain", config.correlation_domain_weight, self.correlation_discriminator, *correlations)
        matrices = source.pcm, target.pcm
        if config.pcd_weight or config.norm_weight:  # They are large, so the log alone is not worth gathering them for.
            matrices = context.gather(source.pcm), context.gather(target.pcm)
        distances = squared_distances(*matrices)
        context.measures["pcm_distance"] = mean_distance(distances)
        context.measures["pcm_sharpness"] = source.pcm.detach().square().sum((1, 2)).mean()  # 1 if it is uniform.
        if weight := config.pcd_weight:
            labels, guesses = map(context.gather, (batch.source_labels, target.logits.detach().float().softmax(1)))
            pcd = class_weighted_mmd(distances, labels, guesses, class_weights, config.pcd_self_pairs)
            terms["pcd"] = weight * strength * pcd
        if weight := config.norm_weight:
            terms["pcm_norm"] = weight * pcm_norm_penalty(*matrices, config.norm_radius, config.norm)
        return terms
