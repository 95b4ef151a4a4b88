"""Seconds a video for `model.predict` under each frozen recipe, beside transformers on the same checkpoints.

    python scripts/benchmark_encoding.py DATA SOURCE TARGET VIDEOS [COUNT [RECIPE...]]

DATA is any small dataset, on which each recipe is trained first. Every measurement starts with no stored features.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from transformers import AutoVideoProcessor, VJEPA2ForVideoClassification, XCLIPModel, XCLIPProcessor

import acan_train
from acan_data.sources.discovery import videos_under
from acan_data.video.containers import open_video
from acan_train.runtime.precision import fastest_precision


def frames_of(video: Path, count: int) -> list:
    with open_video(video) as container:
        frames = list(container.decode(video=0))
    return [frames[int((step + 0.5) * len(frames) / count)].to_ndarray(format="rgb24") for step in range(count)]


@torch.no_grad()
def peer(videos: list[Path], size: int = 192) -> float:
    """Batched, and in bf16 where the processor has it. Its V-JEPA 2 has no way to skip patches."""
    dtype = torch.bfloat16 if fastest_precision(torch.device("cpu")) == "bf16" else torch.float32
    first, second = "facebook/vjepa2-vitl-fpc16-256-ssv2", "microsoft/xclip-base-patch32"
    vjepa = VJEPA2ForVideoClassification.from_pretrained(first, crop_size=size, dtype=dtype, use_kernels=False)
    for_vjepa = AutoVideoProcessor.from_pretrained(first, size={"shortest_edge": size}, crop_size=size)
    xclip, for_xclip = (
        XCLIPModel.from_pretrained(second, dtype=dtype, use_kernels=False),
        XCLIPProcessor.from_pretrained(second).image_processor,
    )
    start, clips = time.process_time(), [frames_of(video, 16) for video in videos]
    vjepa(for_vjepa(clips, return_tensors="pt").pixel_values_videos.to(dtype))
    xclip.get_video_features(
        torch.cat([for_xclip(clip[::2], return_tensors="pt").pixel_values for clip in clips]).to(dtype)
    )
    return (time.process_time() - start) / len(videos)


def ours(model, videos: list[Path]) -> tuple[float, float]:
    """CPU-seconds a video, and the encoders' share of them."""
    encode, spent = model.frozen.encode, []

    def timed(*arguments):
        start, features = time.thread_time(), encode(*arguments)
        spent.append(time.thread_time() - start)
        return features

    model.predict(videos[0])
    with patch.object(model.frozen, "encode", timed):
        start = time.process_time()
        model.predict(videos[1:])
    seconds = time.process_time() - start
    return seconds / len(videos[1:]), sum(spent) / seconds


@torch.no_grad()
def main(data: str, source: str, target: str, folder: str, count: str = "9", *recipes: str) -> None:
    torch.set_num_threads(1)
    videos = videos_under(Path(folder))[: int(count) + 1]
    print(f"transformers: {(theirs := peer(videos[1:4])):.2f} CPU-seconds a video", flush=True)
    for recipe in recipes or ("default", "vjepa2", "laptop"):
        with TemporaryDirectory() as scratch:
            model = acan_train.train(data, source, target, Path(scratch, "run"), recipe=recipe).model
            for exact in (False, True):
                model.frozen.exact, model.cache = exact, Path(scratch, f"cache-{exact}")
                seconds, share = ours(model, videos)
                name = f"{recipe} in {str(model.frozen.dtype_of(0)).removeprefix('torch.')}"
                print(
                    f"{name}: {seconds:.2f}, {theirs / seconds:.1f} times as fast, {share:.0%} in the encoders",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
