"""The slow part of a build: ingesting each video, kept on disk so that a second attempt skips it."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from acan_data.errors import VideoError
from acan_data.records import Failure, Record
from acan_data.store.colour import moments_of
from acan_data.store.manifest import FORMAT_VERSION, Rgb
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.ingest import CRASHED, decoding_explained, ingest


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


def prepare_all(records: list[Record], folder: Path, short_side: int | None) -> list[Prepared | Failure]:
    work = partial(_prepare, folder=folder, short_side=short_side)
    return parallel_map(work, records, "Checking videos", partial(Failure, reason=CRASHED))


def _prepare(record: Record, folder: Path, short_side: int | None) -> Prepared | Failure:
    try:
        with decoding_explained():
            if not record.path.is_file():
                raise VideoError("is missing")
            status = record.path.stat()
        inputs = (FORMAT_VERSION, record.path.resolve(), status.st_size, status.st_mtime_ns, short_side)
        mp4 = folder / f"{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]}.mp4"
        facts = mp4.with_suffix(".json")
        if not facts.exists():
            video = ingest(record.path, short_side)
            mean, mean_square = moments_of(video.mp4, video.frames)
            write_atomically(mp4, video.mp4)
            write_atomically(facts, ClipFacts(**vars(video), mean=mean, mean_square=mean_square).model_dump_json())
    except VideoError as error:
        return Failure(record, str(error))
    return Prepared(record, mp4, ClipFacts.model_validate_json(facts.read_bytes()))
