"""The layers that methods put on top of an encoder."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from acan_train.encoders import Features, Spec
from acan_train.losses import domain_cross_entropy, reverse_gradient
from acan_train.losses.precision import full_precision

Attention = Literal["dot", "cosine", "uniform"]
"""How two positions are compared. The paper takes their dot product. `uniform` is a control."""
_COSINE_SHARPNESS = 10


class Correlation(nn.Module):
    """A clip's pixel correlation matrix M = softmax(theta' phi), and its correlation vector, the mean of M g."""

    def __init__(self, channels: int, attention: Attention = "dot") -> None:
        super().__init__()
        self.attention = attention
        self.width = channels // 2
        # On a list of positions, the paper's 1x1x1 convolutions are linear layers.
        self.theta, self.phi, self.g = (nn.Linear(channels, self.width) for _ in range(3))

    def forward(self, tap: Tensor) -> tuple[Tensor, Tensor]:
        """(B, C, T, H, W) to the vector (B, C / 2) and the matrix (B, N, N), where N = T H W."""
        positions = tap.flatten(2).mT
        pcm = _attention(self.theta(positions), self.phi(positions), self.attention)
        # The mean of M g equals g of the positions weighted by M's mean row, which is far cheaper.
        return self.g((pcm.mean(1, keepdim=True) @ positions).squeeze(1)), pcm


@full_precision
def _attention(queries: Tensor, keys: Tensor, kind: Attention) -> Tensor:
    if kind == "cosine":
        return (_COSINE_SHARPNESS * normalize(queries, dim=-1) @ normalize(keys, dim=-1).mT).softmax(-1)
    return (queries * (queries.shape[-1] ** -0.5 if kind == "dot" else 0) @ keys.mT).softmax(-1)


class Outputs(NamedTuple):
    logits: Tensor
    features: Tensor
    """What the classifier reads: `pooled`, after `correlation` where there is one."""
    pooled: Tensor
    correlation: Tensor
    pcm: Tensor
    """Both have no columns in a classifier without correlation features."""


class Classifier(nn.Module):
    def __init__(self, spec: Spec, num_classes: int, correlation: bool, dropout: float) -> None:
        super().__init__()
        self.correlation = Correlation(spec.tap_width) if correlation else None
        self.correlation_width = self.correlation.width if self.correlation else 0
        self.width = self.correlation_width + spec.pooled_width
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(self.width, num_classes)

    def forward(self, encoded: Features) -> Outputs:
        nothing = encoded.pooled[:, :0]
        correlation, pcm = self.correlation(encoded.tap) if self.correlation else (nothing, nothing)
        features = torch.cat([correlation, encoded.pooled], dim=1)
        return Outputs(self.linear(self.dropout(features)), features, encoded.pooled, correlation, pcm)


class Discriminator(nn.Module):
    """Learns to tell the domains apart, while the reversed gradient teaches the features to look alike."""

    def __init__(self, width: int, hidden: int = 256) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, features: Tensor, strength: float = 1.0) -> Tensor:
        """The logit that each feature vector is the target's."""
        return self.layers(reverse_gradient(features, strength)).squeeze(-1)

    def loss(self, source: Tensor, target: Tensor, strength: float = 1.0) -> Tensor:
        return domain_cross_entropy(self(source, strength), self(target, strength))


def clip_scorer(inputs: int, width: int) -> nn.Module:
    """(B, clips, D) to (B, clips, 1) logits, for attention over a video's clips."""
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, 1, bias=False))
