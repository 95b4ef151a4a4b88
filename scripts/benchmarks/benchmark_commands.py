"""Seconds of each Python call and each command, on datasets of several sizes.

    PYTHONPATH=tests [RECIPE=laptop] python scripts/benchmarks/benchmark_commands.py CLIPS COUNT...

CLIPS holds a folder of videos for each class. The encoders' own time is left out, since benchmark_encoding.py has it:
the Python calls get a stand-in that takes no time, and the commands then find its features stored. Uploads go to the
tests' Hub, on this machine.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import cycle, islice, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import datasets
import torch
from huggingface_hub import constants
from staged_recordings import RATE, frames_of, record
from support.commands import BIN, spawn
from support.servers import WRITE_TOKEN, Hub
from torch.nn.functional import adaptive_avg_pool3d

import acan_data
import acan_train
from acan_data.sources.discovery import videos_under
from acan_data.system.files import checksum
from acan_train.features.backbones import Backbones

PLACES = ("day/train", "night/train", "night/test", "day/train", "night/train")
CLIPS_FOR_A_MINUTE = 400
"""The recording has a minute for every so many clips."""
SEEDS = 3


def lay_out(clips: Path, count: int, folder: Path) -> list[Path]:
    """As two domains of the same kind. Copies of one video are left out."""
    videos = {checksum(video): video for video in videos_under(clips)}.values()
    classes = [[video for video in videos if video.parent == parent] for parent in sorted({v.parent for v in videos})]
    turns = zip(cycle(PLACES), zip_longest(*classes))
    links = []
    for place, video in islice(((place, video) for place, turn in turns for video in turn if video), count):
        (link := folder / place / video.parent.name / video.name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(video.resolve())
        links.append(link)
    return links


def coarse_pixels(backbones: Backbones, number: int, clips: torch.Tensor, *_: object) -> dict[str, torch.Tensor]:
    """The stand-in: features of the right width that differ between clips."""
    cells, width = (
        adaptive_avg_pool3d(clips[:, :, ::4, ::8, ::8].float(), (4, 8, 8)).flatten(1),
        backbones.widths[number],
    )
    return {"pooled": cells.repeat(1, width // cells.shape[1] + 1)[:, None, :width] / 255}


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{time.perf_counter() - start:8.2f} s  {name}", flush=True)


def python_calls(folder: Path, videos: list[Path], frames: list, recipe: str) -> None:
    with timed("build"):
        data = acan_data.build(folder / "videos", folder / "data")
    with timed("open_dataset, and reading a split's clips"):
        split = acan_data.open_dataset(data.root).split("day", "train")
        list(map(split.read, range(len(split))))
    with timed("load_dataset, and reading a split's clips"):
        list(datasets.load_dataset(str(data.root), "day", split="train", cache_dir=str(folder / "datasets")))
    for loader in (acan_data.paired_loader, acan_data.streaming_paired_loader):
        with timed(f"{loader.__name__}, one epoch"):
            list(map(len, islice(loader(data.root, "day", "night"), -(-len(split) // 8))))
    with timed("train"):
        run = acan_train.train(data, "day", "night", folder / "run", recipe=recipe)
    with timed("load_model"):
        model = acan_train.load_model(run)
    with timed("adapt"):
        acan_train.adapt(model, data, "night", folder / "adapted")
    with timed("evaluate"):
        acan_train.evaluate(model, data, "night")
    with timed("model.unadapted"):
        model.unadapted()
    with timed("model.predict, all clips"):
        model.predict(videos)
    with timed("model.embed, all clips"):
        rows = model.embed(videos)
    with timed("model.predict, the recording"):
        model.predict(folder / "recording.mkv")
    with timed("model.predict, its frames"):
        model.predict(frames, fps=RATE)
    with timed("model.watch, its frames"):
        list(model.watch(frames, fps=RATE))
    with timed("evaluate, the recording"):
        acan_train.evaluate(model, segments=folder / "events.csv")
    with timed("AdaptiveClassifier: fit, adapt and predict"):
        classifier = acan_train.AdaptiveClassifier().fit(rows, [video.parent.name for video in videos])
        classifier.adapt(rows).predict(rows)


def commands(folder: Path, recipe: str) -> Iterator[tuple[str, str]]:
    task = f"--data data --source day --target night --recipe {recipe}"
    yield "--help", "acan --help"
    yield "build custom", "acan build custom videos --out data-again"
    yield "build low-light, a fifth of the clips", "acan build low-light one-domain --out low-light"
    yield "inspect", "acan inspect data"
    yield "verify", "acan verify data"
    yield "publish", f"acan publish data owner/{folder.name}"
    yield "train", f"acan train {task} --out trained"
    yield "accelerate launch", f"accelerate launch --num_processes 1 -m acan_train.run {task} --out launched"
    yield "adapt", "acan adapt run --data data --target night --out adapted-again"
    yield "eval", "acan eval run --data data --domain night"
    yield "eval --segments", "acan eval run --segments events.csv"
    yield "predict, all clips", "acan predict run videos"
    yield "predict, the recording", "acan predict run recording.mkv"
    yield "review", "acan review run"
    yield "report", "acan report run"
    yield (
        f"sweep, {SEEDS} seeds",
        f"acan sweep --data data --direction day:night --recipe {recipe} --seeds {SEEDS} --out sweep",
    )
    yield "report, of that sweep", "acan report sweep"
    yield "push", f"acan push run owner/{folder.name}"
    for kind in ("safetensors", "onnx"):
        yield f"export --format {kind}", f"acan export run --format {kind} --out {kind}"


def measure(clips: Path, count: int, folder: Path, hub: Hub) -> None:
    recipe, videos = os.environ.get("RECIPE", "default"), lay_out(clips, count, folder / "videos")
    length = round(max(len(videos) / CLIPS_FOR_A_MINUTE * 60, 12) * RATE)
    frames = list(islice((frame for video in cycle(videos) for frame in frames_of(video)), length))
    record(folder / "recording.mkv", iter(frames))
    shutil.copytree(folder / "videos/night/test", folder / "one-domain/night/train", symlinks=True)
    (folder / "events.csv").write_text(f"path,start,stop,label\nrecording.mkv,0,2,{videos[0].parent.name}\n")
    print(f"\n{len(videos):,} clips, and a recording of {length / RATE:.0f} seconds")
    with patch.object(Backbones, "encode", coarse_pixels), patch.object(constants, "HF_ASSETS_CACHE", folder / "cache"):
        python_calls(folder, videos, frames, recipe)
    hub_settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": WRITE_TOKEN, "HF_HUB_DISABLE_XET": "1"}
    environment = os.environ | hub_settings | {"HF_ASSETS_CACHE": str(folder / "cache")}
    for name, command in commands(folder, recipe):
        program, *arguments = command.split()
        with timed(name if program != "acan" else f"acan {name}"):
            run(program, arguments, folder, environment)


def run(program: str, arguments: list[str], folder: Path, environment: dict[str, str]) -> None:
    spawn(BIN / program, *arguments, cwd=folder, env=environment, timeout=None)


def main(clips: str, *counts: str) -> None:
    for module in ("acan_train.estimator", "acan_train.runs.train"):  # Or the first size would pay for these.
        import_module(module)
    with Hub() as hub:
        for count in counts:
            with TemporaryDirectory() as scratch:
                measure(Path(clips), int(count), Path(scratch), hub)
        hub.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
