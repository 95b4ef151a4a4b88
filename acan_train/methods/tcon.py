"""Our reading of TCoN (Pan et al., 2020), from its outline: match temporally aligned segments by co-attention.

Every width and weight is our choice.
"""

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from acan_train.encoders import Encoder, Features
from acan_train.losses.precision import full_precision
from acan_train.methods.base import Batch, Context, Method
from acan_train.methods.heads import Discriminator, clip_scorer
from acan_train.methods.linear_head import LinearHead
from acan_train.plugins.options import Options

_SEGMENTS, _SHARPNESS = 3, 20


class TCoNConfig(Options):
    width: PositiveInt = 128
    dropout: float = Field(default=0.5, ge=0, lt=1)
    video_weight: NonNegativeFloat = 0.5
    segment_weight: NonNegativeFloat = 0.5


class TCoN(Method, LinearHead):
    Config = TCoNConfig
    config: TCoNConfig
    clips = _SEGMENTS
    needs_tap = False
    training_only = ("video_discriminator", "segment_discriminator")

    def __init__(self, encoder: Encoder, num_classes: int, config: TCoNConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width = encoder.spec.pooled_width
        self.attention = clip_scorer(width, config.width)
        self.dropout, self.classifier = nn.Dropout(config.dropout), nn.Linear(width, num_classes)
        self.video_discriminator, self.segment_discriminator = Discriminator(_SEGMENTS * width), Discriminator(width)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = (context.gather(self.by_video(self.encode(side))) for side in (batch.source, batch.target))
        labels, config = context.gather(batch.source_labels), self.config
        with torch.no_grad():
            agreement = (
                self.classifier(self._video(target)).float().softmax(1).T[labels].clamp(min=1e-6)
            )  # (source, target)
            co = co_attention(source, target)
            source_weights = normalize(torch.einsum("st,stij->si", agreement, co).float(), p=1)
            target_weights = normalize(torch.einsum("st,stij->tj", agreement, co).float(), p=1)
            # Each source video picks its partner. Were it the target's choice, a wrong guess would confirm itself.
            mixing = (_SHARPNESS * co[torch.arange(len(source), device=co.device), agreement.argmax(1)]).softmax(1)
        realigned = mixing.mT.to(source.dtype) @ source
        logits = self.classifier(self.dropout((source_weights[..., None] * source).sum(1)))
        video_domain = self.video_discriminator.loss(realigned.flatten(1), target.flatten(1), context.ramp)
        return {
            "classification": cross_entropy(logits, labels),
            "classification_weights": cross_entropy(self.attention(target.detach())[..., 0], target_weights),
            "video_domain": config.video_weight * video_domain,
            "segment_domain": config.segment_weight * self.segment_discriminator.loss(source, realigned, context.ramp),
        }

    def classify(self, encoded: Features) -> Tensor:
        return self.classifier(self._video(self.by_video(encoded)))

    def head_inputs(self, clips: Tensor) -> Tensor:
        return self._video(self.by_video(self.encode(clips)))

    def _video(self, segments: Tensor) -> Tensor:
        return (self.attention(segments).softmax(1) * segments).sum(1)


@full_precision
def co_attention(source: Tensor, target: Tensor) -> Tensor:
    """(S, segments, D) and (T, segments, D) to (S, T, segments, segments). Similarity is a cosine, moved to [0, 1]."""
    source, target = normalize(source, dim=2), normalize(target, dim=2)
    source_self, target_self = ((((1 + side @ side.mT) / 2).sum(2) - 1) / (_SEGMENTS - 1) for side in (source, target))
    across = (1 + torch.einsum("sid,tjd->stij", source, target)) / 2
    return source_self[:, None, :, None] * target_self[None, :, None, :] * across
