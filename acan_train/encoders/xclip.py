"""The video half of X-CLIP (Ni et al., 2022), which is CLIP trained further on Kinetics-400.

Written out here because importing transformers takes longer than a prediction. The names and the order of the tensors
are those of the published weights and of stored checkpoints.
"""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from acan_train.encoders.attention import attention
from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.credits import credit_for
from acan_train.plugins.options import Options

MEAN, STD, FRAMES, SIZE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 8, 224
WIDTH, VIDEO_WIDTH, LAYERS = 768, 512, 12


class XCLIPOptions(Options):
    variant: Literal["base-patch32", "base-patch16"] = "base-patch32"


class XCLIP(Encoder):
    Config = XCLIPOptions
    recipe = "default"
    is_wholly_published = True

    def __init__(self, config: XCLIPOptions) -> None:
        super().__init__(config)
        self.repo_id, self.patch = f"microsoft/xclip-{config.variant}", int(config.variant[-2:])
        self.vision_model = _Vision(self.patch)
        self.visual_projection, self.mit = nn.Linear(WIDTH, VIDEO_WIDTH, bias=False), _AcrossFrames()
        self.credit = credit_for(self.repo_id)
        origin = f"{self.repo_id} (MIT licence). It was trained on the labels of Kinetics-400."
        self.spec = Spec(VIDEO_WIDTH, WIDTH, MEAN, STD, FRAMES, SIZE, origin)

    def forward(self, clips: Tensor) -> Features:
        frames, height, width = clips.shape[2:]
        if frames != FRAMES:
            raise ValueError(f"X-CLIP exchanges messages between exactly {FRAMES} frames")
        summaries, patches = self.vision_model(clips.transpose(1, 2).flatten(0, 1))
        pooled = self.mit(self.visual_projection(summaries).unflatten(0, (-1, FRAMES)))
        tap = patches.unflatten(1, (height // self.patch, width // self.patch)).unflatten(0, (-1, FRAMES))
        return Features(pooled, tap.permute(0, 4, 1, 2, 3))

    def quantisable_layers(self) -> list[nn.Linear]:
        return [layer for layer in self.modules() if isinstance(layer, nn.Linear)]

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        ours = ("vision_model.", "visual_projection.", "mit.")
        return {key: value for key, value in published.items() if key.startswith(ours) and "position_ids" not in key}

    def stages(self) -> list[list[nn.Parameter]]:
        vision = self.vision_model
        first = [vision.embeddings, vision.pre_layernorm]
        last = [vision.post_layernorm, self.visual_projection, self.mit]
        groups: list[Any] = [first, *([layer] for layer in vision.layers), last]
        return [[parameter for module in group for parameter in module.parameters()] for group in groups]


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.k_proj, self.v_proj, self.q_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(self, tokens: Tensor, asking: Tensor | None = None) -> Tensor:
        return self.out_proj(attention((self.q_proj, self.k_proj, self.v_proj), tokens, asking))


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn, self.layer_norm1 = _Attention(width), nn.LayerNorm(width)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.layer_norm2 = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
        """The first tokens' outputs, and the normalised input of all."""
        normed = self.layer_norm1(hidden)
        hidden = hidden[:, :outputs] + self.self_attn(normed, normed[:, :1] if outputs == 1 else None)[:, :outputs]
        inner = silu(1.702 * self.mlp["fc1"](self.layer_norm2(hidden))) / 1.702  # CLIP's approximation of GELU.
        return hidden + self.mlp["fc2"](inner), normed


class _FrameLayer(_Layer):
    """Each frame gets one more token: a message, from the class tokens of all the clip's frames."""

    def __init__(self) -> None:
        super().__init__(WIDTH)
        self.message_fc, self.message_ln = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH)
        self.message_attn = _Attention(WIDTH)

    def forward(self, hidden: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
        messages = self.message_fc(hidden[:, 0]).unflatten(0, (-1, FRAMES))
        messages = messages + self.message_attn(self.message_ln(messages))
        return super().forward(torch.cat([hidden, messages.flatten(0, 1)[:, None]], dim=1), outputs)


class _Embeddings(nn.Module):
    def __init__(self, patch: int) -> None:
        super().__init__()
        self.side = SIZE // patch
        self.class_embedding = nn.Parameter(_noise(WIDTH))
        self.patch_embedding = nn.Conv2d(3, WIDTH, patch, patch, bias=False)
        self.position_embedding = nn.Embedding.from_pretrained(_noise(self.side**2 + 1, WIDTH), freeze=False)

    def forward(self, images: Tensor) -> Tensor:
        patches, places = self.patch_embedding(images), self.position_embedding.weight
        grid = places[1:].T.unflatten(1, (self.side, self.side))[None]
        if grid.shape[2:] != patches.shape[2:]:
            grid = interpolate(grid, patches.shape[2:], mode="bicubic")
        first = (self.class_embedding + places[0]).expand(images.shape[0], 1, -1)
        return torch.cat([first, (patches + grid).flatten(2).mT], dim=1)


class _Vision(nn.Module):
    def __init__(self, patch: int) -> None:
        super().__init__()
        self.embeddings, self.layers = _Embeddings(patch), [_FrameLayer() for _ in range(LAYERS)]
        self.encoder = nn.ModuleDict({"layers": nn.ModuleList(self.layers)})
        self.post_layernorm, self.pre_layernorm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The class token, and the tap. The last layer's patch outputs are never read, so that is its input."""
        hidden = self.pre_layernorm(self.embeddings(images))
        for layer in self.layers:
            hidden, normed = layer(hidden, 1 if layer is self.layers[-1] else hidden.shape[1])
        return self.post_layernorm(hidden[:, 0]), normed[:, 1:-1]


class _AcrossFrames(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.position_embedding = nn.Parameter(_noise(1, FRAMES, VIDEO_WIDTH))
        self.encoder = nn.ModuleDict({"layers": nn.ModuleList([_Layer(VIDEO_WIDTH)])})

    def forward(self, frames: Tensor) -> Tensor:
        mixed, _ = self.get_submodule("encoder.layers.0")(frames + self.position_embedding, FRAMES)
        return (mixed + frames).mean(1)


def _noise(*shape: int) -> Tensor:
    """Uniform, because normal noise on the meta device imports torch's compiler, which takes over a second."""
    return torch.empty(shape).uniform_(-0.05, 0.05)
