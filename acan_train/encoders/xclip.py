"""The video half of X-CLIP (Ni et al., 2022), which is CLIP trained further on Kinetics-400."""

from pathlib import Path
from typing import Literal

from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from transformers import XCLIPConfig, XCLIPModel

from acan_train.encoders.base import Encoder, Features, Spec
from acan_train.encoders.weights import HUB_REVISIONS, fetching
from acan_train.plugins.options import Options

MEAN, STD, FRAMES, SIZE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 8, 224


class XCLIPOptions(Options):
    variant: Literal["base-patch32", "base-patch16"] = "base-patch32"


class XCLIP(Encoder):
    Config = XCLIPOptions

    def __init__(self, config: XCLIPOptions) -> None:
        super().__init__(config)
        self.repo_id, self.patch = f"microsoft/xclip-{config.variant}", int(config.variant[-2:])
        no_text = {"num_hidden_layers": 0, "vocab_size": 3, "eos_token_id": 2}
        whole = XCLIPModel(XCLIPConfig(text_config=no_text, vision_config={"patch_size": self.patch}, prompt_layers=0))
        self.vision_model, self.visual_projection, self.mit = whole.vision_model, whole.visual_projection, whole.mit
        self.spec = Spec(512, 768, MEAN, STD, FRAMES, SIZE, f"{self.repo_id} (MIT licence).")

    def forward(self, clips: Tensor) -> Features:
        batch, _, frames, height, width = clips.shape
        if frames != FRAMES:
            raise ValueError(f"X-CLIP exchanges messages between exactly {FRAMES} frames")
        # The last layer's patch outputs are never read, so the tap is that layer's normalised input.
        seen: list[Tensor] = []
        with self.vision_model.get_submodule("encoder.layers.11.layer_norm1").register_forward_hook(
            lambda *call: seen.append(call[2])
        ):
            images = self.vision_model(clips.transpose(1, 2).flatten(0, 1), interpolate_pos_encoding=True)
        pooled = self.mit(self.visual_projection(images.pooler_output).view(batch, frames, -1)).pooler_output
        patches = seen[0][:, 1:-1]  # Between the class token and the message token.
        tap = patches.unflatten(1, (height // self.patch, width // self.patch)).unflatten(0, (batch, frames))
        return Features(pooled, tap.permute(0, 4, 1, 2, 3))

    def load_pretrained(self) -> None:
        with fetching(self.repo_id):
            path = hf_hub_download(self.repo_id, "model.safetensors", revision=HUB_REVISIONS[self.repo_id])
        self.load_file(Path(path))

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        ours = ("vision_model.", "visual_projection.", "mit.")
        return {key: value for key, value in published.items() if key.startswith(ours) and "position_ids" not in key}

    def stages(self) -> list[list[nn.Parameter]]:
        vision = self.vision_model
        first, last = (
            [vision.embeddings, vision.pre_layernorm],
            [vision.post_layernorm, self.visual_projection, self.mit],
        )
        groups = [first, *([layer] for layer in vision.encoder.layers), last]
        return [[parameter for module in group for parameter in module.parameters()] for group in groups]
