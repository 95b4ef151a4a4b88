"""V-JEPA 2 ViT-L (Assran et al., 2025), run on the patches that move, and pooled by how much they do."""

from collections.abc import Iterable
from types import MappingProxyType

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from acan_train.encoders.attention import attended
from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import credit_for
from acan_train.encoders.int8 import each_of
from acan_train.encoders.motion import Patches, weighted_mean
from acan_train.plugins.options import Options

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WIDTH, HEADS, LAYERS, PATCH = 1024, 16, 24, (2, 16, 16)
_ROTATED = 20
"""Of a head's 64 channels, for each of time, height and width."""


class VJEPAOptions(Options):
    layer: int = Field(default=20, ge=1, le=LAYERS)
    """The layer whose tokens are pooled."""
    keep: float = Field(default=1 / 3, gt=0, le=1)
    """The share of the patches that is encoded."""


class VJEPA(Encoder):
    Config = VJEPAOptions
    config: VJEPAOptions
    recipe = "vjepa2"
    is_wholly_published = True
    options_for_a_whole_tap = MappingProxyType({"keep": 1.0})
    repo_id = "facebook/vjepa2-vitl-fpc64-256"
    credit = credit_for(repo_id)
    spec = Spec(2 * WIDTH, WIDTH, MEAN, STD, 16, 192, f"{repo_id} (MIT licence).")

    def __init__(self, config: VJEPAOptions, layers: int | None = None) -> None:
        super().__init__(config)
        self.embed = nn.Linear(3 * PATCH[0] * PATCH[1] * PATCH[2], WIDTH)
        self.layer = nn.ModuleList(_Block() for _ in range(layers or config.layer))

    def forward(self, clips: Tensor) -> Features:
        """`pooled` is the mean token beside its change from the first half to the second, which keeps direction."""
        patches = self.moving_patches(clips)
        tap, tokens = patches.as_map(normed(self.through(self.layer, self.embedded(clips, patches), patches)))
        weights, late = patches.motion, patches.positions >= patches.grid.numel() // 2
        change = weighted_mean(tokens, weights * late) - weighted_mean(tokens, weights * ~late)
        return Features(torch.cat([weighted_mean(tokens, weights), change], 1), tap)

    def moving_patches(self, clips: Tensor) -> Patches:
        if any(side % step for side, step in zip(clips.shape[2:], PATCH, strict=True)):
            raise ValueError("V-JEPA 2 takes an even number of frames, and a size that 16 divides")
        return Patches.most_moving(clips, PATCH, self.config.keep)

    def embedded(self, clips: Tensor, patches: Patches) -> Tensor:
        """(B, N, width) tokens of the chosen patches alone."""
        for axis, step in zip((4, 3, 2), reversed(PATCH), strict=True):
            clips = clips.unflatten(axis, (-1, step))
        pixels = clips.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).flatten(1, 3)
        return self.embed(pixels.gather(1, patches.positions[..., None].expand(-1, -1, pixels.shape[2]))).float()

    def through(self, layers: Iterable[nn.Module], hidden: Tensor, patches: Patches) -> Tensor:
        rotation = _rotation(patches.coordinates)
        for layer in layers:
            hidden = layer(hidden, rotation)
        return hidden

    def emphasis(self) -> Tensor:
        """The change is the noisier half, and few classes need it."""
        return torch.tensor([1, 0.5]).repeat_interleave(WIDTH) / 0.625**0.5

    def quantisable_layers(self) -> list[nn.Linear]:
        """All but the first, whose pixels are too much alike for 8 bits to tell apart."""
        return [layer for layer in self.modules() if isinstance(layer, nn.Linear) and layer is not self.embed]

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        """The patch convolution becomes a linear layer, which can be applied to some patches alone."""
        own, layers = {}, tuple(f"encoder.layer.{number}." for number in range(len(self.layer)))
        for key, value in published.items():
            if key.startswith("encoder.embeddings.patch_embeddings.proj."):
                own["embed." + key.rpartition(".")[2]] = value.flatten(min(1, value.dim() - 1))
            elif key.startswith(layers):
                own[key.removeprefix("encoder.").replace("attention.", "").replace("mlp.", "")] = value
        return own

    def stages(self) -> list[list[nn.Parameter]]:
        return [list(module.parameters()) for module in (self.embed, *self.layer)]


def normed(hidden: Tensor) -> Tensor:
    return layer_norm(hidden, (WIDTH,), eps=1e-6)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6), nn.LayerNorm(WIDTH, eps=1e-6)
        self.query, self.key, self.value, self.proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor, rotation: tuple[Tensor, Tensor]) -> Tensor:
        projected = each_of((self.query, self.key, self.value), self.norm1(hidden))
        query, key, value = (rows.unflatten(2, (HEADS, -1)) for rows in projected)
        query, key = _rotate(query, *rotation), _rotate(key, *rotation)
        hidden = hidden + self.proj(attended(*(heads.transpose(1, 2) for heads in (query, key, value))))
        return hidden + self.fc2(gelu(self.fc1(self.norm2(hidden))))


def _rotation(places: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N, 3) to the (B, N, 1, head width) factors of each channel and of its partner.

    The frequencies repeat and do not pair up, as the weights were trained.
    """
    frequencies = 10000 ** -(torch.arange(_ROTATED // 2, device=places.device).repeat(2) / (_ROTATED // 2))
    angles = (places[..., None] * frequencies).flatten(2)
    angles = nn.functional.pad(angles, (0, WIDTH // HEADS - 3 * _ROTATED))[:, :, None]
    return angles.cos(), angles.sin() * (torch.arange(WIDTH // HEADS, device=places.device) % 2 * 2 - 1)


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = heads.unflatten(3, (-1, 2)).unbind(4)
    return torch.addcmul(heads * cos.to(heads.dtype), torch.stack([odd, even], dim=4).flatten(3), sin.to(heads.dtype))
