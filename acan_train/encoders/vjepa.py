"""V-JEPA 2 ViT-L (Assran et al., 2025), run on the patches that move, and pooled by how much they do."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, scaled_dot_product_attention

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.motion import most_moving, motion_map, weighted_mean
from acan_train.encoders.weights import HUB_REVISIONS, fetching
from acan_train.plugins.options import Options

REPO_ID = "facebook/vjepa2-vitl-fpc64-256"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WIDTH, HEADS, LAYERS, PATCH = 1024, 16, 24, (2, 16, 16)
_ROTATED = 20
"""Of a head's 64 channels, for each of time, height and width."""


class VJEPAOptions(Options):
    layer: int = Field(default=20, ge=1, le=LAYERS)
    """The layer that is read. The later ones are never built."""
    keep: float = Field(default=1 / 3, gt=0, le=1)
    """The share of the patches that is encoded."""


class VJEPA(Encoder):
    Config = VJEPAOptions
    config: VJEPAOptions
    is_wholly_published = True
    spec = Spec(2 * WIDTH, WIDTH, MEAN, STD, 16, 192, f"{REPO_ID} (MIT licence).")

    def __init__(self, config: VJEPAOptions) -> None:
        super().__init__(config)
        self.embed = nn.Linear(3 * PATCH[0] * PATCH[1] * PATCH[2], WIDTH)
        self.layer = nn.ModuleList(_Block() for _ in range(config.layer))

    def forward(self, clips: Tensor) -> Features:
        """`pooled` is the mean token beside its change from the first half to the second, which keeps direction."""
        if any(side % step for side, step in zip(clips.shape[2:], PATCH, strict=True)):
            raise ValueError("V-JEPA 2 takes an even number of frames, and a size that 16 divides")
        motion = motion_map(clips, PATCH)
        patches = motion.shape[1:].numel()
        kept = most_moving(motion, max(round(self.config.keep * patches), 1))
        tokens, places = self.tokens(clips, kept), kept[..., None].expand(-1, -1, WIDTH)
        # Patches that were not encoded are zero in the tap. Pooling reads it, so that activation maps get a gradient.
        tap = tokens.new_zeros(clips.shape[0], patches, WIDTH).scatter(1, places, tokens)
        tokens, weights, late = tap.gather(1, places), motion.flatten(1).gather(1, kept), kept >= patches // 2
        change = weighted_mean(tokens, weights * late) - weighted_mean(tokens, weights * ~late)
        return Features(torch.cat([weighted_mean(tokens, weights), change], 1), tap.mT.unflatten(2, motion.shape[1:]))

    def tokens(self, clips: Tensor, kept: Tensor) -> Tensor:
        """(B, N, width) layer-normalised outputs for the patches at the flat positions `kept`, (B, N)."""
        for axis, step in zip((4, 3, 2), reversed(PATCH), strict=True):
            clips = clips.unflatten(axis, (-1, step))
        patches = clips.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4)
        rows, columns = patches.shape[2:4]
        hidden = self.embed(patches.flatten(1, 3).gather(1, kept[..., None].expand(-1, -1, patches.shape[4]))).float()
        angles = _angles(torch.stack([kept // (rows * columns), kept // columns % rows, kept % columns], dim=2))
        rotation = angles.cos(), angles.sin()
        for block in self.layer:
            hidden = block(hidden, rotation)
        return layer_norm(hidden, (WIDTH,), eps=1e-6)

    def emphasis(self) -> Tensor:
        """The change is the noisier half, and few classes need it."""
        return torch.tensor([1, 0.5]).repeat_interleave(WIDTH) / 0.625**0.5

    def load_pretrained(self) -> None:
        with fetching(REPO_ID):
            path = hf_hub_download(REPO_ID, "model.safetensors", revision=HUB_REVISIONS[REPO_ID])
        self.load_file(Path(path))

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        """The patch convolution becomes a linear layer, which can be applied to some patches alone."""
        own, layers = {}, tuple(f"encoder.layer.{number}." for number in range(self.config.layer))
        for key, value in published.items():
            if key.startswith("encoder.embeddings.patch_embeddings.proj."):
                own["embed." + key.rpartition(".")[2]] = value.flatten(min(1, value.dim() - 1))
            elif key.startswith(layers):
                own[key.removeprefix("encoder.").replace("attention.", "").replace("mlp.", "")] = value
        return own

    def stages(self) -> list[list[nn.Parameter]]:
        return [list(module.parameters()) for module in (self.embed, *self.layer)]


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6), nn.LayerNorm(WIDTH, eps=1e-6)
        self.query, self.key, self.value, self.proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, hidden: Tensor, rotation: tuple[Tensor, Tensor]) -> Tensor:
        normed = self.norm1(hidden)
        query, key, value = (
            layer(normed).unflatten(2, (HEADS, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        attended = scaled_dot_product_attention(_rotate(query, *rotation), _rotate(key, *rotation), value)
        hidden = hidden + self.proj(attended.transpose(1, 2).flatten(2))
        return hidden + self.fc2(gelu(self.fc1(self.norm2(hidden))))


def _angles(places: Tensor) -> Tensor:
    """(B, N, 3) to (B, 1, N, head width). The frequencies repeat and do not pair up, as the weights were trained."""
    frequencies = 10000 ** -(torch.arange(_ROTATED // 2, device=places.device).repeat(2) / (_ROTATED // 2))
    angles = (places[..., None] * frequencies).flatten(2)
    return nn.functional.pad(angles, (0, WIDTH // HEADS - 3 * _ROTATED))[:, None]


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = heads.unflatten(3, (-1, 2)).unbind(4)
    return (heads * cos + torch.stack([-odd, even], dim=4).flatten(3) * sin).to(heads.dtype)
