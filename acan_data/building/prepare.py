"""The slow part of a build: ingesting each video, kept on disk so that a second attempt skips it."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from acan_data.errors import VideoError
from acan_data.files import write_atomically
from acan_data.manifest import FORMAT_VERSION, Colour, Rgb
from acan_data.parallel import parallel_map
from acan_data.records import Record
from acan_data.video.decode import decode_frames
from acan_data.video.ingest import ingest

_COLOUR_FRAMES = 8


class ClipFacts(BaseModel, frozen=True):
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str
    mean: Rgb
    mean_square: Rgb


@dataclass(frozen=True)
class Prepared:
    record: Record
    mp4: Path
    facts: ClipFacts


@dataclass(frozen=True)
class Failure:
    record: Record
    reason: str

    def __str__(self) -> str:
        return f"{self.record.path} ({self.record.domain}/{self.record.split}) {self.reason}"


def prepare_all(records: list[Record], folder: Path, short_side: int | None) -> list[Prepared | Failure]:
    return parallel_map(partial(_prepare, folder=folder, short_side=short_side), records, "Checking videos")


def colour_of(clips: list[Prepared]) -> Colour:
    """Every clip counts the same, whatever its length or size."""
    mean = np.mean([clip.facts.mean for clip in clips], axis=0)
    variance = np.mean([clip.facts.mean_square for clip in clips], axis=0) - mean**2
    return Colour(mean=mean.round(6).tolist(), std=np.sqrt(variance.clip(0)).round(6).tolist())


def _prepare(record: Record, folder: Path, short_side: int | None) -> Prepared | Failure:
    if not record.path.is_file():
        return Failure(record, "is missing")
    status = record.path.stat()
    inputs = (FORMAT_VERSION, record.path.resolve(), status.st_size, status.st_mtime_ns, short_side)
    mp4 = folder / f"{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]}.mp4"
    facts = mp4.with_suffix(".json")
    if not facts.exists():
        try:
            video = ingest(record.path, short_side)
            mean, mean_square = _moments(video.mp4, video.frames)
        except VideoError as error:
            return Failure(record, str(error))
        write_atomically(mp4, video.mp4)
        write_atomically(facts, ClipFacts(**vars(video), mean=mean, mean_square=mean_square).model_dump_json())
    return Prepared(record, mp4, ClipFacts.model_validate_json(facts.read_bytes()))


def _moments(mp4: bytes, frames: int) -> tuple[Rgb, Rgb]:
    positions = np.unique(np.linspace(0, frames - 1, _COLOUR_FRAMES).round().astype(int))
    pixels = decode_frames(mp4, positions.tolist()).reshape(-1, 3)
    shares = np.stack([np.bincount(channel, minlength=256) for channel in pixels.T]) / len(pixels)
    levels = np.arange(256) / 255
    return tuple((shares * levels).sum(1).tolist()), tuple((shares * levels**2).sum(1).tolist())
