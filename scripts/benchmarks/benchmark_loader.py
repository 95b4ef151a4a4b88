"""Clips a CPU-second for the paired loader and for others that do the same work.

Usage: benchmark_loader.py VIDEOS DATA, where DATA was built from the folder VIDEOS.
OpenCV and torchcodec are compared if they are installed. torchcodec needs FFmpeg's shared libraries.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn.functional import interpolate

from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.order import SOURCE, Pick, Stream
from acan_data.loading.views import ClipShape, at_short_side, resized_shape, training_view
from acan_data.store.dataset import Split, open_dataset
from acan_data.video.decode import decode_frames
from acan_data.video.seeks import open_reader

SHAPE, BATCH, STEPS = ClipShape(16, 224, 2), 8, 8


class OtherDecoder(Clips):
    """The same videos, frames, crops and batching as ours, with only the reading swapped."""

    def __init__(self, split: Split, read: Callable[[int, Sequence[int]], torch.Tensor]) -> None:
        super().__init__(split, SHAPE)
        object.__setattr__(self, "read", read)

    def _random_view(self, pick: Pick) -> torch.Tensor:
        pace = self.split.entries[pick.video].pace
        return training_view(partial(self.read, pick.video), pace, SHAPE, pick.rng, flip=False)


def opencv(paths: list[Path], index: int, positions: Sequence[int]) -> torch.Tensor:
    import cv2

    cv2.setNumThreads(1)
    capture, frames = cv2.VideoCapture(str(paths[index]), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), []
    for position in positions:
        capture.set(cv2.CAP_PROP_POS_FRAMES, position)
        found, frame = capture.read()
        if not found:
            frames.append(frames[-1])
            continue
        size = resized_shape(*frame.shape[:2], SHAPE.short_side)[::-1]
        frames.append(cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), size))
    return torch.from_numpy(np.stack(frames))


def torchcodec(split: Split, index: int, positions: Sequence[int]) -> torch.Tensor:
    from torchcodec.decoders import VideoDecoder

    frames = VideoDecoder(split.read(index), seek_mode="approximate").get_frames_at(list(positions)).data
    shape = resized_shape(*frames.shape[2:], SHAPE.short_side)
    resized = frames if shape == frames.shape[2:] else interpolate(frames, shape, mode="bilinear", antialias=True)
    return resized.permute(0, 2, 3, 1)


def decord(split: Split, index: int, positions: Sequence[int]) -> torch.Tensor:
    frames = open_reader(split.read(index)).get_batch(list(positions)).asnumpy()
    return at_short_side(torch.from_numpy(frames), SHAPE.short_side)


def bare(split: Split, index: int, positions: Sequence[int]) -> torch.Tensor:
    decode_frames(split.read(index), positions)
    return torch.empty(0, 240, 240, 3, dtype=torch.uint8)


def main(videos: Path, data: Path) -> None:
    torch.set_num_threads(1)
    dataset = open_dataset(data)
    for domain in dataset.manifest.domains:
        split = dataset.split(domain, "train")
        originals = {path.name: path for path in (videos / domain / "train").rglob("*")}
        with TemporaryDirectory() as scratch:
            cache = FrameCache.filled(Path(scratch), dataset.manifest.checksum, SHAPE.short_side, [split])
            loaders = {
                "OpenCV, a seek a frame": OtherDecoder(
                    split, partial(opencv, [originals[e.name] for e in split.entries])
                ),
                "torchcodec": OtherDecoder(split, partial(torchcodec, split)),
                "decord": OtherDecoder(split, partial(decord, split)),
                "ours": Clips(split, SHAPE),
                "bare decoding": OtherDecoder(split, partial(bare, split)),
                "ours, cached": Clips(split, SHAPE, cache=cache),
            }
            for name, package in (("OpenCV, a seek a frame", "cv2"), ("torchcodec", "torchcodec")):
                if not find_spec(package):
                    del loaders[name]
            for clips in loaders.values():  # Pays for the imports.
                clips.draw(Stream(split.labels, 0, SOURCE).picks(range(1)))
            seconds = dict.fromkeys(loaders, 0.0)
            for step in range(STEPS):  # In turns, so that a slow moment hits all alike.
                for name, clips in loaders.items():
                    start = time.process_time()
                    clips.draw(Stream(split.labels, 0, SOURCE).picks(range(step * BATCH, (step + 1) * BATCH)))
                    seconds[name] += time.process_time() - start
        for name, spent in seconds.items():
            ratio = next(iter(seconds.values())) / spent
            print(f"{domain:8}{name:24}{BATCH * STEPS / spent:7.1f} clips a CPU-second {ratio:7.1f} x the first")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
