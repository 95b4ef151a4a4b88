"""The stored dataset format: see docs/formats.md."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from acan_data.records import DOMAIN_PATTERN, SPLITS
from acan_data.spans import Pace, Spot, Windows
from acan_data.system.files import stored_json
from acan_data.video.scaling import Scaling

FORMAT_VERSION, FORMAT_WITHOUT_EVENTS = 2, 1
MANIFEST = "manifest.json"
CARD = "README.md"
UNLABELLED = -1
_PART = re.compile(r"(.*)@(?:frames-)?[\d.]+-[\d.]+", re.DOTALL)

Rgb = tuple[float, float, float]


class Colour(BaseModel, frozen=True):
    """Mean and standard deviation of RGB values in [0, 1]."""

    mean: Rgb
    std: Rgb


class Entry(BaseModel, frozen=True):
    """One clip in a split's index: where its MP4 lies, and what it holds."""

    name: str
    label: int
    shard: int
    offset: int
    size: int
    crc32: int
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str
    """A digest of the decoded pictures, the same whatever the container."""
    start: float = 0
    stop: float | None = None
    """Its place in the original video, in seconds. Release 0.1.0 did not record it."""
    paused: float = Field(default=0, exclude_if=lambda seconds: not seconds)
    """The seconds between `start` and `stop` in which nothing was recorded."""
    still: bool | None = Field(default=None, exclude_if=lambda value: value is None)
    """Whether nothing moves in it. A build judges only windows."""
    spot: Spot | None = Field(default=None, exclude_if=lambda value: value is None)
    """Where it lies, if it is an event of a recording."""

    @property
    def recording(self) -> str | None:
        """The name of the video that it was cut from, if it is an event, a window or a segment."""
        match = _PART.fullmatch(self.name)
        return match[1] if match else None

    @property
    def full_name(self) -> str:
        return f"{self.name}#{self.content[:8]}"

    @property
    def seconds(self) -> float:
        return self.frames / 30 if self.stop is None else self.stop - self.start - self.paused

    @property
    def pace(self) -> Pace:
        return Pace(self.frames, self.seconds)


INDEX = TypeAdapter(list[Entry])


class SplitSummary(BaseModel, frozen=True):
    shard_clips: list[int]
    class_clips: list[int]
    reencoded: int

    @property
    def clips(self) -> int:
        return sum(self.shard_clips)

    @property
    def labelled(self) -> int:
        return sum(self.class_clips)


class Domain(BaseModel, frozen=True):
    colour: Colour
    splits: dict[Annotated[str, StringConstraints(pattern=f"^({'|'.join(SPLITS)})$")], SplitSummary]


class StoredFile(BaseModel, frozen=True):
    size: int
    sha256: str


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    kind: str
    classes: list[str]
    domains: dict[Annotated[str, StringConstraints(pattern=f"^{DOMAIN_PATTERN}$")], Domain]
    files: dict[Annotated[str, StringConstraints(pattern=rf"^{DOMAIN_PATTERN}/\w+/[\w-]+\.\w+$")], StoredFile]
    partial: list[str] = []
    """Why this is not the whole benchmark. Empty when it is."""
    official_splits: bool = False
    scaling: Scaling | None = None
    windows: Windows | None = None
    """How videos became clips, where the build chose or recorded it."""
    card_sha256: str = ""
    """Of the card as built, so that a rebuild never replaces one that was edited."""

    @property
    def all_files(self) -> list[str]:
        return [*self.files, CARD, MANIFEST]

    def splits(self) -> Iterator[tuple[str, str, SplitSummary]]:
        return ((name, *split) for name, domain in self.domains.items() for split in domain.splits.items())

    @property
    def checksum(self) -> str:
        """Changes whenever any stored clip, label or class name does."""
        digests = {name: file.sha256 for name, file in self.files.items()}
        return hashlib.sha256(json.dumps([self.classes, digests], sort_keys=True).encode()).hexdigest()


def shard_name(domain: str, split: str, shard: int) -> str:
    return f"{domain}/{split}/shard-{shard:05d}.tar"


def index_name(domain: str, split: str) -> str:
    return f"{domain}/{split}/index.json"


def read_manifest(path: Path) -> Manifest:
    with stored_json(path, FORMAT_VERSION, "the manifest of an ACAN dataset") as stored:
        return Manifest.model_validate(stored)
