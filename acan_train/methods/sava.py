"""Our reading of SAVA (Choi et al., 2020), from its outline: attend over clips, align them, and predict their order.

Every width and weight is our choice.
"""

from itertools import permutations

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from acan_train.encoders import Encoder, Features
from acan_train.methods.base import Batch, Context, Method
from acan_train.methods.heads import Discriminator, clip_scorer
from acan_train.methods.linear_head import LinearHead
from acan_train.plugins.options import Options

_CLIPS = 3


class SAVAConfig(Options):
    width: PositiveInt = 128
    dropout: float = Field(default=0.5, ge=0, lt=1)
    clip_weight: NonNegativeFloat = 0.5
    video_weight: NonNegativeFloat = 0.5
    order_weight: NonNegativeFloat = 0.2


class OrderHead(nn.Module):
    """Tells in which order it was given a video's clips. It is tried on every order, which costs no encoding."""

    orders: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.register_buffer("orders", torch.tensor(list(permutations(range(_CLIPS)))), persistent=False)
        self.pair = nn.Sequential(nn.Linear(2 * inputs, width), nn.ReLU())
        self.out = nn.Linear(_CLIPS * width, len(self.orders))

    def loss(self, clips: Tensor) -> Tensor:
        shuffled = clips[:, self.orders]
        logits = self.out(self.pair(torch.cat([shuffled, shuffled.roll(1, 2)], dim=3)).flatten(2))
        return -logits.float().log_softmax(2).diagonal(dim1=1, dim2=2).mean()


class SAVA(Method, LinearHead):
    Config = SAVAConfig
    config: SAVAConfig
    clips = _CLIPS
    needs_tap = False
    training_only = ("clip_discriminator", "video_discriminator", "order")

    def __init__(self, encoder: Encoder, num_classes: int, config: SAVAConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width = encoder.spec.pooled_width
        self.attention, self.order = clip_scorer(width, config.width), OrderHead(width, config.width)
        self.classifier = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(width, num_classes))
        self.clip_discriminator, self.video_discriminator = Discriminator(width), Discriminator(width)

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        source, target = (self.by_video(self.encode(side)) for side in (batch.source, batch.target))
        source_video, target_video, config = self._video(source), self._video(target), self.config
        video_domain = self.video_discriminator.loss(source_video, target_video, context.ramp)
        return {
            "classification": cross_entropy(self.classifier(source_video), batch.source_labels),
            "clip_domain": config.clip_weight * self.clip_discriminator.loss(source, target, context.ramp),
            "video_domain": config.video_weight * video_domain,
            "order": config.order_weight * self.order.loss(torch.cat([source, target])),
        }

    def head_inputs(self, clips: Tensor) -> Tensor:
        return self._video(self.by_video(self.encode(clips)))

    def classify(self, encoded: Features) -> Tensor:
        return self.classifier(self._video(self.by_video(encoded)))

    def _video(self, clips: Tensor) -> Tensor:
        return (self.attention(clips).softmax(1) * clips).sum(1)
