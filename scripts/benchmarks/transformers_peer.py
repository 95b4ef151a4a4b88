"""What the default is compared with: a plain script of transformers, on the same two checkpoints."""

from pathlib import Path

import torch
from transformers import AutoVideoProcessor, VJEPA2ForVideoClassification, XCLIPModel, XCLIPProcessor

from acan_data.video.containers import open_video
from acan_train.runtime.precision import fastest_precision

VJEPA, XCLIP = "facebook/vjepa2-vitl-fpc16-256-ssv2", "microsoft/xclip-base-patch32"


class Peer:
    """Batched, and in bf16 where the processor has it. Its V-JEPA 2 has no way to skip patches."""

    def __init__(self, size: int = 192) -> None:
        self.dtype = torch.bfloat16 if fastest_precision(torch.device("cpu")) == "bf16" else torch.float32
        loading = {"dtype": self.dtype, "use_kernels": False}
        self.vjepa = VJEPA2ForVideoClassification.from_pretrained(VJEPA, crop_size=size, **loading)
        self.for_vjepa = AutoVideoProcessor.from_pretrained(VJEPA, size={"shortest_edge": size}, crop_size=size)
        self.xclip = XCLIPModel.from_pretrained(XCLIP, **loading)
        self.for_xclip = XCLIPProcessor.from_pretrained(XCLIP).image_processor

    @torch.no_grad()
    def features(self, videos: list[Path | bytes]) -> torch.Tensor:
        """A row for each video: V-JEPA 2's mean token, its pooler's output, and X-CLIP's video features."""
        clips = [frames_of(video, 16) for video in videos]
        pixels = self.for_vjepa(clips, return_tensors="pt").pixel_values_videos.to(self.dtype)
        tokens = self.vjepa.vjepa2.get_vision_features(pixels)
        pixels = torch.cat([self.for_xclip(clip[::2], return_tensors="pt").pixel_values for clip in clips])
        scene = self.xclip.get_video_features(pixels.to(self.dtype)).pooler_output
        return torch.cat([tokens.mean(1), self.vjepa.pooler(tokens), scene], 1).float()


def frames_of(video: Path | bytes, count: int) -> list:
    with open_video(video) as container:
        frames = list(container.decode(video=0))
    return [frames[int((step + 0.5) * len(frames) / count)].to_ndarray(format="rgb24") for step in range(count)]
