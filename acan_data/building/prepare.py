"""The slow part of a build: ingesting each video, kept on disk so that a second attempt skips it."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from acan_data.errors import VideoError
from acan_data.records import Failure, Record
from acan_data.spans import OVERRUN_SECONDS, WHOLE, Span, Windows
from acan_data.store.colour import moments_of
from acan_data.store.manifest import Rgb
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.footage import Footage, decoding_explained, loss_in_words
from acan_data.video.ingest import CRASHED, ingest_spans
from acan_data.video.scaling import Scaling
from acan_data.video.stills import NEEDS_A_RATE, frame_files
from acan_data.video.survey import Survey, survey

log = logging.getLogger(__name__)

_REVISION = 3
"""Raise it when a video comes to give other clips, so that those of an unfinished build are not used."""


class ClipFacts(BaseModel, frozen=True):
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str
    start: float
    stop: float
    paused: float
    still: bool | None
    mean: Rgb
    mean_square: Rgb

    @property
    def seconds(self) -> float:
        return self.stop - self.start - self.paused


class _Clip(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    span: Span
    is_window: bool
    facts: ClipFacts


class _Ingested(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """All that one pass over a video gave."""

    clips: list[_Clip]
    lost: list[Span]
    remarks: list[str]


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
    for remark in dict.fromkeys(remark for _, remarks in done for remark in remarks):
        log.warning(remark)
    return [outcome for outcomes, _ in done for outcome in outcomes]


def _prepare(
    records: list[Record], folder: Path, scaling: Scaling, windows: Windows | None
) -> tuple[list[Outcome], list[str]]:
    """With what the user should know about the video."""
    path, rate = records[0].path, records[0].rate
    try:
        with decoding_explained():
            if not (path.is_file() or path.is_dir()):
                raise VideoError("is missing")
            found, state = replace(survey(path, rate), keeps_patched_frames=records[0].is_official), _state_of(path)
        if not (found.is_rate_known or records[0].span == WHOLE or records[0].span.in_frames):
            raise VideoError(NEEDS_A_RATE)
        spans = sorted({record.span for record in records if found.is_cut or not _overruns(record.span, found)})
        key = ascii((_REVISION, state, rate, scaling, spans, windows))
        stem = folder / hashlib.sha256(key.encode()).hexdigest()[:32]
        ingested = _ingested(Footage(path, found), spans, scaling, windows, stem)
    except VideoError as error:
        return _failed(records, str(error))

    clips = defaultdict(list)
    for number, clip in enumerate(ingested.clips):
        clips[clip.span].append((Path(f"{stem}-{number}.mp4"), clip))
    outcomes = [each for record in records for each in _outcomes(record, clips[record.span], ingested.lost, found)]
    is_used = any(isinstance(outcome, Prepared) for outcome in outcomes)
    return outcomes, [f"{path} {remark}." for remark in ingested.remarks if is_used]


def _ingested(footage: Footage, spans: list[Span], scaling: Scaling, windows: Windows | None, stem: Path) -> _Ingested:
    """An earlier attempt's clips are used if all of them are still there."""
    if (finished := stem.with_suffix(".json")).exists():
        earlier = _Ingested.model_validate_json(finished.read_bytes())
        if all(Path(f"{stem}-{number}.mp4").exists() for number in range(len(earlier.clips))):
            return earlier
    clips = []
    for number, video in enumerate(ingest_spans(footage, spans, scaling, windows) if spans else ()):
        mean, mean_square = moments_of(video.overview)
        write_atomically(Path(f"{stem}-{number}.mp4"), video.mp4)
        facts = ClipFacts(**vars(video), mean=mean, mean_square=mean_square)
        clips.append(_Clip(span=video.span, is_window=video.is_window, facts=facts))
    ingested = _Ingested(clips=clips, lost=footage.lost, remarks=footage.remarks())
    write_atomically(finished, ingested.model_dump_json())
    return ingested


def _outcomes(record: Record, clips: list[tuple[Path, _Clip]], lost: list[Span], found: Survey) -> list[Outcome]:
    """A label may be for just the part that is lost, so a labelled record has to be whole."""
    spoiling = [loss for loss in lost if _spoils(loss, record.span, found.step)]
    if spoiling and (record.class_name or not clips):
        return [Failure(record, loss_in_words(spoiling[0]))]
    if not clips:
        length = f"{found.seconds:.1f} seconds or about {found.packets} frames"
        advice = "" if record.span.in_frames else "; frame numbers belong under start_frame and stop_frame"
        return [Failure(record, f"holds no frame or runs past the video's end, at {length}{advice}")]
    return [Prepared(_record_of(clip, record, found), mp4, clip.facts) for mp4, clip in clips]


def _spoils(loss: Span, span: Span, step: float) -> bool:
    if span.in_frames:  # After a loss, frames can no longer be counted.
        return loss.start < span.stop * step
    return loss.start < span.stop and span.start < max(loss.stop, step)


def _record_of(clip: _Clip, record: Record, found: Survey) -> Record:
    if record.span == WHOLE and not clip.is_window:
        return record
    start, stop = clip.facts.start, clip.facts.stop
    in_frames = f"frames-{round(start / found.step)}-{round(stop / found.step)}"
    name = f"{record.name}@{f'{start:.2f}-{stop:.2f}' if found.is_rate_known else in_frames}"
    return replace(record, name=name, span=Span(start, stop) if clip.is_window else record.span)


def _overruns(span: Span, found: Survey) -> bool:
    overrun = (span.stop - found.packets) * found.step if span.in_frames else span.stop - found.seconds
    return span != WHOLE and overrun > OVERRUN_SECONDS


def _state_of(path: Path) -> list[object]:
    statuses = map(Path.stat, frame_files(path) if path.is_dir() else [path])
    return [path.resolve(), *((status.st_size, status.st_mtime_ns) for status in statuses)]


def _failed(records: list[Record], reason: str) -> tuple[list[Outcome], list[str]]:
    return [Failure(record, reason) for record in records], []
