"""Whether decoding and storing keep up with the encoders, through each way of calling them.

    python scripts/benchmarks/benchmark_stream.py [CLIPS [STEPS [FRAMES]]]

It is meant for a GPU, and downloads nothing: the videos are synthetic and the weights random. CLIPS (2,048) of FRAMES
(64, at most) go through the default, and the paper's ACAN run takes STEPS (200).
"""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

import acan_data
import acan_train
from acan_data.loading.bundles import prefetch_clips
from acan_data.loading.clips import Clips
from acan_data.system.parallel import parallel_map
from acan_data.video.encode import encode_rgb
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding
from acan_train.learning.stepper import Stepper
from acan_train.runs.folder import RunFolder
from acan_train.runtime.global_state import default_device
from acan_train.runtime.hardware import default_workers
from acan_train.runtime.passes import clips_a_pass
from acan_train.runtime.precision import DTYPES, fastest_precision

DEFAULT = {"weights": "none"}
PAPER = {"recipe": "paper/acan", "weights": "none"}
PEER = {"crop_size": 192, "frames_per_clip": 16}
SOURCE_CLIPS = 16


def write_clip(folder: Path, length: int, number: int) -> None:
    """A drifting texture at 320 x 240, which takes about as long to decode as a clip of HMDB51 of its length."""
    rng = np.random.default_rng(number)
    texture = rng.integers(256, size=(48, 64, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    frames = (texture[step : step + 240, 2 * step : 2 * step + 320] for step in range(length))
    place = "day/train" if number < SOURCE_CLIPS else "day/test" if number < SOURCE_CLIPS + 2 else "night/train"
    (path := folder / place / f"class{number % 2}/{number}.mp4").parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_rgb(frames, Fraction(30), quantiser=28))


class Clock:
    """Also samples the share of the time in which a GPU runs a kernel, as nvidia-smi reports it."""

    def __init__(self) -> None:
        self.samples: list[tuple[float, int]] = []

    @contextmanager
    def sampling(self, device: torch.device) -> Iterator[None]:
        if device.type != "cuda":
            yield
            return
        gpu = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
        query = "nvidia-smi", gpu, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"
        with subprocess.Popen(query, stdout=subprocess.PIPE) as monitor:
            readings = ((time.perf_counter(), int(line)) for line in monitor.stdout)
            threading.Thread(target=lambda: [self.samples.append(each) for each in readings], daemon=True).start()
            try:
                yield
            finally:
                monitor.terminate()

    def report(self, name: str, clips: int, start: float, stop: float, limit: float | None = None) -> float:
        rate, busy = clips / (stop - start), [share for at, share in self.samples if start < at < stop]
        of_the_limit = f"{rate / limit:6.0%} of the limit" if limit else ""
        print(
            f"{name:38}{rate:9.1f} clips/s{of_the_limit:19}",
            f"GPU {np.mean(busy):.0f}% busy" if busy else "",
            flush=True,
        )
        return rate

    def time(self, name: str, clips: int, work: Callable[[], object], limit: float | None = None) -> float:
        start = time.perf_counter()
        work()
        return self.report(name, clips, start, time.perf_counter(), limit)

    def time_within(self, name: str, clips: int, call: Callable[[], object], limit: float) -> object:
        """The longest pass over a split within `call`."""
        with spans_of(Encoding, "table") as spans:
            start, result = time.perf_counter(), call()
        whole = f"{name} (all of it: {time.perf_counter() - start:.1f} s)"
        self.report(whole, clips, *max(spans, key=lambda span: span[1] - span[0]), limit)
        return result


@contextmanager
def spans_of(owner: type, name: str) -> Iterator[list[tuple[float, float]]]:
    spans, method = [], getattr(owner, name)

    def timed(*arguments):
        start, result = time.perf_counter(), method(*arguments)
        spans.append((start, time.perf_counter()))
        return result

    with patch.object(owner, name, timed):
        yield spans


@torch.no_grad()
def encoders_alone(clock: Clock, model, count: int) -> float:
    size, shape = min(clips_a_pass(model.device), count), model.config.shape
    pixels = torch.randint(256, (size, shape.frames, shape.size, shape.size, 3), dtype=torch.uint8, device=model.device)
    passes = max(count // size // 2, 1)

    def encode(times: int) -> None:
        [model.from_pixels(pixels.movedim(-1, 1)) for _ in range(times)][-1].cpu()

    encode(2)
    return clock.time("The encoders alone", size * passes, partial(encode, passes))


@torch.no_grad()
def transformers_alone(clock: Clock, device: torch.device, count: int, ours: float) -> None:
    """The same two networks, batched and in half precision. Its V-JEPA 2 has no way to skip patches."""
    import transformers

    dtype, size = DTYPES[fastest_precision(device)], min(clips_a_pass(device), 32, count)
    with device:
        vjepa = transformers.VJEPA2ForVideoClassification(transformers.VJEPA2Config(**PEER)).to(dtype).eval()
        xclip = transformers.XCLIPModel(transformers.XCLIPConfig()).to(dtype).eval()
        clips, frames = torch.randn(size, 16, 3, *[PEER["crop_size"]] * 2), torch.randn(size, 8, 3, 224, 224)

    def encode(times: int) -> None:
        for _ in range(times):
            vjepa(clips.to(dtype))
            features = xclip.get_video_features(frames.to(dtype)).pooler_output
        features.cpu()

    encode(1)
    passes = max(count // size // 8, 1)
    print(
        f"Ours are {ours / clock.time('transformers alone', size * passes, partial(encode, passes)):.1f} times as fast."
    )


def instant(backbones: Backbones, number: int, clips: torch.Tensor, *_: object) -> dict[str, torch.Tensor]:
    return {"pooled": torch.zeros(len(clips), 1, backbones.widths[number], device=clips.device)}


def default_recipe(clock: Clock, folder: Path, count: int) -> None:
    data, videos, caches = folder / "data", sorted(folder.glob("videos/night/*/*/*")), map(str, range(99))

    def fresh() -> Path:
        return folder / "caches" / next(caches)

    model = acan_train.train(data, "day", "night", folder / "first", **DEFAULT, cache=fresh()).model
    limit = encoders_alone(clock, model, count)
    transformers_alone(clock, model.device, count, limit)
    calls = {
        "train": lambda: acan_train.train(data, "day", "night", folder / "run", **DEFAULT, cache=fresh()),
        "adapt": lambda: acan_train.adapt(model, data, "night", folder / "adapted", cache=fresh()),
        "evaluate": lambda: acan_train.evaluate(model, data, "night", "train", cache=fresh()),
    }
    for name, call in calls.items():
        clock.time_within(name, count, call, limit)
    model.inputs.cache = fresh()
    clock.time("predict", count, lambda: model.predict(videos), limit)

    clips = Clips(acan_data.open_dataset(data).split("night", "train"), model.config.shape)
    decoded = prefetch_clips(partial(clips.for_scoring, count=1), range(count), default_workers(model.device))
    limit = clock.time("Decoding alone", count, lambda: sum(1 for _ in decoded))
    with patch.object(Backbones, "encode", instant):
        clock.time_within("Instant encoders", count, calls["evaluate"], limit)


def paper_recipe(clock: Clock, folder: Path, steps: int) -> None:
    """The first steps, in which cuDNN chooses its kernels, are left out."""
    with spans_of(Stepper, "__call__") as spans:
        run = acan_train.train(folder / "data", "night", "day", folder / "paper", **PAPER, max_steps=steps)
    warm, batch_size = spans[len(spans) // 10 :], RunFolder(run.path).read_settings().recipe["batch_size"]
    clock.report("The paper's ACAN run", 2 * batch_size * len(warm), warm[0][0], warm[-1][1])


def main(count: int = 2048, steps: int = 200, frames: int = 64) -> None:
    clock, device = Clock(), default_device()
    with TemporaryDirectory() as scratch, clock.sampling(device):
        write = partial(write_clip, (folder := Path(scratch)) / "videos", frames)
        parallel_map(write, range(SOURCE_CLIPS + 2 + count), "Writing videos")
        acan_data.build(folder / "videos", folder / "data")
        default_recipe(clock, folder, count)
        paper_recipe(clock, folder, steps)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
