"""TA3N (Chen et al., 2019): temporal relation features, aligned at frame, relation and video level."""

from itertools import combinations
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, cross_entropy

from acan_train.encoders import Encoder, Features
from acan_train.losses import attentive_entropy, domain_cross_entropy, domain_entropy
from acan_train.methods.base import Batch, Context, Method
from acan_train.methods.heads import Discriminator
from acan_train.methods.linear_head import LinearHead
from acan_train.plugins.options import Options

_TUPLES_A_SCALE = 3


class TA3NConfig(Options):
    segments: int = Field(default=5, ge=2, le=12)
    width: PositiveInt = 256
    dropout: float = Field(default=0.5, ge=0, lt=1)
    frame_weight: NonNegativeFloat = 0.5
    relation_weight: NonNegativeFloat = 0.75
    video_weight: NonNegativeFloat = 0.75
    entropy_weight: NonNegativeFloat = 0.003


class Levels(NamedTuple):
    frames: Tensor
    relation_domains: Tensor
    video: Tensor
    logits: Tensor


class Relation(nn.Module):
    """The sum of one network's outputs over a few time-ordered tuples of `scale` frames."""

    tuples: Tensor

    def __init__(self, segments: int, scale: int, inputs: int, width: int) -> None:
        super().__init__()
        every = torch.tensor(list(combinations(range(segments), scale)))
        spread = torch.linspace(0, len(every) - 1, min(_TUPLES_A_SCALE, len(every))).long()
        self.register_buffer("tuples", every[spread], persistent=False)
        self.layers = nn.Sequential(nn.Linear(scale * inputs, width), nn.ReLU())

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames[:, self.tuples].flatten(2)).sum(1)


class TA3N(Method, LinearHead):
    Config = TA3NConfig
    config: TA3NConfig
    training_only = ("frame_discriminator", "video_discriminator")

    def __init__(self, encoder: Encoder, num_classes: int, config: TA3NConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width, scales = config.width, range(2, config.segments + 1)
        self.spatial = nn.Sequential(
            nn.Linear(encoder.spec.tap_width, 2 * width), nn.ReLU(), nn.Dropout(config.dropout)
        )
        self.relations = nn.ModuleList(Relation(config.segments, scale, 2 * width, width) for scale in scales)
        self.classifier = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, num_classes))
        self.frame_discriminator, self.video_discriminator = Discriminator(2 * width), Discriminator(width)
        self.relation_discriminators = nn.ModuleList(Discriminator(width) for _ in scales)

    def levels(self, encoded: Features) -> Levels:
        timeline = encoded.tap.mean((3, 4))
        frames = self.spatial(adaptive_avg_pool1d(timeline, self.config.segments).mT)
        relations = [relation(frames) for relation in self.relations]
        domains = torch.stack([judge(r) for judge, r in zip(self.relation_discriminators, relations, strict=True)], 1)
        # Domain attention, 1 - H, favours the relations that still give their domain away. It is added to 1.
        video = (torch.stack(relations, 1) * (2 - domain_entropy(domains.detach()))[..., None]).sum(1)
        return Levels(frames, domains, video, self.classifier(video))

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = (self.levels(self.encode(side)) for side in (batch.source, batch.target))
        config = self.config
        domains = self.video_discriminator(source.video), self.video_discriminator(target.video)
        logits = torch.cat([source.logits, target.logits])
        return {
            "classification": cross_entropy(source.logits, batch.source_labels),
            "frame_domain": config.frame_weight * self.frame_discriminator.loss(source.frames, target.frames),
            "relation_domain": config.relation_weight
            * domain_cross_entropy(source.relation_domains, target.relation_domains),
            "video_domain": config.video_weight * domain_cross_entropy(*domains),
            "attentive_entropy": config.entropy_weight * attentive_entropy(logits, torch.cat(domains)),
        }

    def head_inputs(self, clips: Tensor) -> Tensor:
        return self.levels(self.encode(clips)).video

    def classify(self, encoded: Features) -> Tensor:
        return self.levels(encoded).logits
