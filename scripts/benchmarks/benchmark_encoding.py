"""Seconds a video for `model.predict` under each frozen recipe, beside transformers on the same checkpoints.

    python scripts/benchmarks/benchmark_encoding.py DATA SOURCE TARGET VIDEOS [COUNT [RECIPE...]]

DATA is any small dataset, on which each recipe is trained first. Every measurement starts with no stored features.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from transformers_peer import Peer

import acan_train
from acan_data.sources.discovery import videos_under


def peer(videos: list[Path], size: int = 192) -> float:
    """CPU-seconds a video."""
    loaded, start = Peer(size), time.process_time()
    loaded.features(videos)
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
                model.frozen.exact, model.inputs.cache = exact, Path(scratch, f"cache-{exact}")
                seconds, share = ours(model, videos)
                name = f"{recipe} in {str(model.frozen.dtype_of(0)).removeprefix('torch.')}"
                print(
                    f"{name}: {seconds:.2f}, {theirs / seconds:.1f} times as fast, {share:.0%} in the encoders",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
