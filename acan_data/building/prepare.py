"""The slow part of a build: ingesting each video, kept on disk so that a second attempt skips it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from acan_data.errors import VideoError
from acan_data.records import Failure, Record
from acan_data.spans import WHOLE, Span, Windows
from acan_data.store.colour import moments_of
from acan_data.store.manifest import FORMAT_VERSION, Rgb
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.footage import decoding_explained
from acan_data.video.ingest import CRASHED, ingest_spans
from acan_data.video.scaling import Scaling
from acan_data.video.stills import frame_files
from acan_data.video.survey import Survey, survey

_SECONDS_OF_OVERRUN = 1
"""People round a last segment's stop up."""


class ClipFacts(BaseModel, frozen=True):
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str
    start: float
    stop: float
    mean: Rgb
    mean_square: Rgb


_FINISHED = TypeAdapter(dict[str, ClipFacts])


@dataclass(frozen=True)
class Prepared:
    record: Record
    mp4: Path
    facts: ClipFacts


Outcome = Prepared | Failure


def prepare_all(records: list[Record], folder: Path, scaling: Scaling, windows: Windows | None) -> list[Outcome]:
    """The segments of one video are cut in one pass over it. With `windows`, a long record gives several clips."""
    jobs = defaultdict(list)
    for record in records:
        jobs[record.path, record.span == WHOLE, record.span.in_frames].append(record)
    work = partial(_prepare, folder=folder, scaling=scaling, windows=windows)
    done = parallel_map(work, [*jobs.values()], "Checking videos", partial(_failed, reason=CRASHED)) if jobs else []
    return [outcome for outcomes in done for outcome in outcomes]


def _prepare(records: list[Record], folder: Path, scaling: Scaling, windows: Windows | None) -> list[Outcome]:
    path = records[0].path
    try:
        with decoding_explained():
            if not (path.is_file() or path.is_dir()):
                raise VideoError("is missing")
            found, state = survey(path), _state_of(path)
        fitting = [record for record in records if not _overruns(record.span, found)]
        cuts = {r: windows.cut(r.span, found.seconds, found.step) if windows else [r.span] for r in fitting}
        spans = sorted({span for cut in cuts.values() for span in cut})
        stem = folder / hashlib.sha256(ascii((FORMAT_VERSION, state, scaling, spans)).encode()).hexdigest()[:32]
        clips = _stored(path, found, spans, scaling, stem) if spans else {}
    except VideoError as error:
        return _failed(records, str(error))
    return [outcome for record in records for outcome in _outcomes(record, cuts.get(record, []), clips, found)]


def _stored(
    path: Path, found: Survey, spans: list[Span], scaling: Scaling, stem: Path
) -> dict[Span, tuple[Path, ClipFacts]]:
    files, finished = {span: Path(f"{stem}-{n}.mp4") for n, span in enumerate(spans)}, stem.with_suffix(".json")
    if not finished.exists():
        facts = {}
        for video in ingest_spans(path, found, spans, scaling):
            mean, mean_square = moments_of(video.mp4, video.frames)
            write_atomically(files[video.span], video.mp4)
            facts[files[video.span].name] = ClipFacts(**vars(video), mean=mean, mean_square=mean_square)
        write_atomically(finished, _FINISHED.dump_json(facts))
    facts = _FINISHED.validate_json(finished.read_bytes())
    return {span: (file, facts[file.name]) for span, file in files.items() if file.name in facts}


def _outcomes(
    record: Record, spans: list[Span], clips: dict[Span, tuple[Path, ClipFacts]], found: Survey
) -> Iterator[Outcome]:
    """A window in a pause of the recording is simply absent."""
    if not (present := [span for span in spans if span in clips]):
        length = f"{found.seconds:.1f} seconds or about {found.packets} frames"
        advice = "" if record.span.in_frames else "; frame numbers belong under start_frame and stop_frame"
        yield Failure(record, f"holds no frame or runs past the video's end, at {length}{advice}")
    for span in present:
        mp4, facts = clips[span]
        name = record.name if span == WHOLE else f"{record.name}@{facts.start:.2f}-{facts.stop:.2f}"
        yield Prepared(replace(record, span=span, name=name), mp4, facts)


def _overruns(span: Span, found: Survey) -> bool:
    overrun = (span.stop - found.packets) * found.step if span.in_frames else span.stop - found.seconds
    return span != WHOLE and overrun > _SECONDS_OF_OVERRUN


def _state_of(path: Path) -> list[object]:
    statuses = map(Path.stat, frame_files(path) if path.is_dir() else [path])
    return [path.resolve(), *((status.st_size, status.st_mtime_ns) for status in statuses)]


def _failed(records: list[Record], reason: str) -> list[Outcome]:
    return [Failure(record, reason) for record in records]
