"""A small rendered dataset in which only motion tells the classes apart, by day and by night."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from acan_data.records import Collection, Record
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.encode import encode_rgb

# Vertical travel and change of radius over a clip. A horizontal flip changes none of them.
MOTIONS = {"fall": (0.45, 0.0), "grow": (0.0, 0.16), "rise": (-0.45, 0.0), "shrink": (0.0, -0.16)}
_FRAMES, _HEIGHT, _WIDTH = 20, 48, 64


def synthetic_collection(folder: Path, train_clips: int = 40, test_clips: int = 30) -> Collection:
    """Render this many clips of each class and domain into `folder`."""
    counts = {"train": train_clips, "test": test_clips}
    records = [
        Record(folder / domain / split / motion / name, name, domain, split, motion)
        for domain, split, motion in product(("day", "night"), counts, MOTIONS)
        for name in (f"{domain}_{split}_{motion}_{number}.mp4" for number in range(counts[split]))
    ]
    parallel_map(_render, records, "Rendering synthetic videos")
    return Collection(records, list(MOTIONS), kind="synthetic")


def _render(record: Record) -> None:
    rng = np.random.default_rng(list(record.name.encode()))
    frames = np.stack(list(_scene(*MOTIONS[str(record.class_name)], rng)))
    if record.domain == "night":
        frames = frames**1.5 * rng.uniform(0.08, 0.16) * (0.8, 0.9, 1.2) + rng.normal(0, 0.025, frames.shape)
    write_atomically(record.path, encode_rgb((frames.clip(0, 1) * 255).round().astype(np.uint8)))


def _scene(travel: float, growth: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    y, x = np.mgrid[:_HEIGHT, :_WIDTH] / _HEIGHT
    waves = sum(np.sin(rng.uniform(-12, 12) * x + rng.uniform(-12, 12) * y + rng.uniform(0, 7)) for _ in range(3))
    background = rng.uniform(0.25, 0.5, 3) + 0.05 * np.asarray(waves)[..., None]
    colour, norm = rng.uniform(0.6, 1.0, 3), rng.choice([1.2, 2.0, 6.0])
    centre_y, centre_x, radius = rng.uniform(0.4, 0.6), rng.uniform(0.5, 0.83), rng.uniform(0.14, 0.2)
    drift, speed = rng.uniform(-0.2, 0.2), rng.uniform(0.7, 1.2)
    for time in np.linspace(-0.5, 0.5, _FRAMES) * speed:
        distance = (abs(y - centre_y - travel * time) ** norm + abs(x - centre_x - drift * time) ** norm) ** (1 / norm)
        inside = ((radius + growth * time - distance) * _HEIGHT + 0.5).clip(0, 1)[..., None]
        yield background * (1 - inside) + colour * inside
