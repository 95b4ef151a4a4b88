"""V-JEPA 2 with the attentive pooler that its authors trained on Something-Something v2. The default encoder."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from acan_train.encoders.attention import attention
from acan_train.encoders.base import Features
from acan_train.encoders.credits import credit_for
from acan_train.encoders.motion import trend_in_time, weighted_mean
from acan_train.encoders.vjepa import LAYERS, VJEPA, WIDTH, VJEPAOptions, normed

_LATER_LAYERS, _POOLER_LAYERS = 4, 3
_PART_WEIGHTS = (0.8, 0.9, 1)
_WEIGHT_OF_ANOTHER_BACKBONE = 0.7


class PooledVJEPA(VJEPA):
    """Its features have three parts: the mean token of `layer`, those tokens' trend in time, and the pooler's output.

    The pooler reads the tokens four layers later, which by default is the last layer, as in its training.
    """

    recipe = "default"
    repo_id = "facebook/vjepa2-vitl-fpc16-256-ssv2"
    credit = credit_for(repo_id)
    spec = replace(
        VJEPA.spec,
        pooled_width=3 * WIDTH,
        origin=f"{repo_id} (MIT licence). Its encoder was trained without labels on over a million hours of internet "
        "video, and its pooler on the labels of Something-Something v2, a dataset with terms of its own.",
    )

    def __init__(self, config: VJEPAOptions) -> None:
        super().__init__(config, layers=min(config.layer + _LATER_LAYERS, LAYERS))
        self.layernorm, self.pooler = nn.LayerNorm(WIDTH, eps=1e-6), _Pooler()

    def forward(self, clips: Tensor) -> Features:
        patches = self.moving_patches(clips)
        hidden = self.through(self.layer[: self.config.layer], self.embedded(clips, patches), patches)
        tap, tokens = patches.as_map(normed(hidden))
        last = self.layernorm(self.through(self.layer[self.config.layer :], hidden, patches))
        mean, trend = weighted_mean(tokens, patches.motion), trend_in_time(tokens, patches.motion, patches.times)
        return Features(torch.cat([mean, trend, self.pooler(last)], 1), tap)

    def emphasis(self) -> Tensor:
        weights = torch.tensor(_PART_WEIGHTS) * len(_PART_WEIGHTS) ** 0.5 / _WEIGHT_OF_ANOTHER_BACKBONE
        return weights.repeat_interleave(WIDTH)

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        published = {key.removeprefix("vjepa2."): value for key, value in published.items()}
        tops = {key: value for key, value in published.items() if key.startswith(("encoder.layernorm.", "pooler."))}
        return super().own_tensors(published) | {
            key.removeprefix("encoder.").replace("self_attn.", "").replace("cross_attn.", "").replace("mlp.", ""): value
            for key, value in tops.items()
        }

    def stages(self) -> list[list[nn.Parameter]]:
        return [*super().stages(), [*self.layernorm.parameters(), *self.pooler.parameters()]]


class _Pooler(nn.Module):
    """Three layers of self-attention, then one learned query that attends to all tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.query_tokens = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.self_attention_layers = nn.ModuleList(_PoolerLayer(nn.Linear(WIDTH, WIDTH)) for _ in range(_POOLER_LAYERS))
        self.cross_attention_layer = _PoolerLayer(nn.Identity())

    def forward(self, hidden: Tensor) -> Tensor:
        for layer in self.self_attention_layers:
            hidden = layer(hidden)
        return self.cross_attention_layer(hidden, self.query_tokens.expand(hidden.shape[0], -1, -1))[:, 0]


class _PoolerLayer(nn.Module):
    def __init__(self, out_proj: nn.Module) -> None:
        super().__init__()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(WIDTH, eps=1e-6), nn.LayerNorm(WIDTH, eps=1e-6)
        self.q_proj, self.k_proj, self.v_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.out_proj, self.fc1, self.fc2 = out_proj, nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor, queries: Tensor | None = None) -> Tensor:
        """Without `queries`, the tokens attend to each other."""
        tokens = self.layer_norm1(hidden)
        attended = self.out_proj(attention((self.q_proj, self.k_proj, self.v_proj), tokens, queries))
        hidden = (hidden if queries is None else queries) + attended
        return hidden + self.fc2(gelu(self.fc1(self.layer_norm2(hidden))))
