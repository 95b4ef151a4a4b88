"""The slow part of a build: ingesting each video, kept on disk so that a second attempt skips it."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from acan_data.errors import VideoError
from acan_data.records import Failure, Record
from acan_data.spans import OVERRUN_SECONDS, WHOLE, Span, Spot, Windows
from acan_data.store.colour import moments_of
from acan_data.store.manifest import Rgb
from acan_data.system.files import write_atomically
from acan_data.system.parallel import parallel_map
from acan_data.video.consecutive import footage_of, recordings_among
from acan_data.video.footage import Footage, decoding_explained, loss_in_words
from acan_data.video.ingest import CRASHED, Video, ingest_events, ingest_spans
from acan_data.video.motion.events import EventRules
from acan_data.video.scaling import Scaling
from acan_data.video.stills import NEEDS_A_RATE, frame_files
from acan_data.video.survey import Survey, survey

log = logging.getLogger(__name__)

_REVISION = 4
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
    spot: Spot | None
    mean: Rgb
    mean_square: Rgb

    @property
    def seconds(self) -> float:
        return self.stop - self.start - self.paused


class _Clip(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    span: Span
    is_window: bool
    facts: ClipFacts
    file: int = 0
    """Among the consecutive files of its recording."""


class _Ingested(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    """All that one pass over a video gave."""

    clips: list[_Clip]
    lost: list[Span]
    remarks: list[str]
    seconds: list[float]
    failures: dict[int, str]
    """Both are by file of the recording."""


@dataclass(frozen=True)
class Prepared:
    record: Record
    mp4: Path
    facts: ClipFacts


Outcome = Prepared | Failure


def prepare_all(
    records: list[Record], folder: Path, scaling: Scaling, windows: Windows | None, events: EventRules | None = None
) -> list[Outcome]:
    """The segments of one video are cut in one pass over it. With `windows`, a long record gives several clips.

    With `events`, a long and whole video gives those instead, and so does a run of consecutive files.
    """
    jobs, wholes = defaultdict[object, list[Record]](list), defaultdict[tuple[str, str], dict[Path, Record]](dict)
    for record in records:
        if events and record.span == WHOLE:
            wholes[record.domain, record.split][record.path] = record
        else:
            jobs[record.path, record.span == WHOLE, record.span.in_frames].append(record)
    for place, by_path in wholes.items():
        jobs |= {(paths[0], *place): [by_path[path] for path in paths] for paths in recordings_among(sorted(by_path))}
    work = partial(_prepare, folder=folder, scaling=scaling, windows=windows, events=events)
    done = parallel_map(work, [*jobs.values()], "Checking videos", partial(_failed, reason=CRASHED)) if jobs else []
    for remark in dict.fromkeys(remark for _, remarks in done for remark in remarks):
        log.warning(remark)
    return [outcome for outcomes, _ in done for outcome in outcomes]


def _prepare(
    records: list[Record], folder: Path, scaling: Scaling, windows: Windows | None, events: EventRules | None
) -> tuple[list[Outcome], list[str]]:
    """With what the user should know about the video."""
    path, rate = records[0].path, records[0].rate
    try:
        with decoding_explained():
            if not (path.is_file() or path.is_dir()):
                raise VideoError("is missing")
            found, state = replace(survey(path, rate), keeps_patched_frames=records[0].is_official), _state_of(path)
        is_long = len(records) > 1 or (windows and windows.length_for(WHOLE, found.seconds, found.step))
        if events and records[0].span == WHOLE and found.is_rate_known and is_long:
            return _prepare_events(records, folder, scaling, events)
        if not (found.is_rate_known or records[0].span == WHOLE or records[0].span.in_frames):
            raise VideoError(NEEDS_A_RATE)
        spans = sorted({record.span for record in records if found.is_cut or not _overruns(record.span, found)})
        footage, stem = Footage(path, found), _stem(folder, state, rate, scaling, spans, windows)
        ingested = _ingested(footage, ingest_spans(footage, spans, scaling, windows) if spans else (), stem)
    except VideoError as error:
        return _failed(records, str(error))

    clips = defaultdict(list)
    for number, clip in enumerate(ingested.clips):
        clips[clip.span].append((Path(f"{stem}-{number}.mp4"), clip))
    outcomes = [each for record in records for each in _outcomes(record, clips[record.span], ingested.lost, found)]
    is_used = any(isinstance(outcome, Prepared) for outcome in outcomes)
    return outcomes, ingested.remarks * is_used


def _prepare_events(
    records: list[Record], folder: Path, scaling: Scaling, rules: EventRules
) -> tuple[list[Outcome], list[str]]:
    """An event belongs to the file in which it starts."""
    paths, rate = [record.path for record in records], records[0].rate
    with decoding_explained():
        footage, stem = footage_of(paths, rate), _stem(folder, list(map(_state_of, paths)), rate, scaling, rules)
    ingested = _ingested(footage, ingest_events(footage, rules, scaling), stem)
    outcomes: list[Outcome] = [Failure(records[file], reason) for file, reason in ingested.failures.items()]
    files = dict[int, dict[str, object]]()
    for number, clip in enumerate(ingested.clips):
        assert clip.facts.spot
        file = files.setdefault(
            clip.file, {"file": clip.facts.spot.first_frame[:8], "file_seconds": ingested.seconds[clip.file]}
        )
        facts = clip.facts.model_copy(update={"spot": clip.facts.spot.model_copy(update=file)})
        outcomes.append(
            Prepared(_record_of(clip, records[clip.file], footage.found), Path(f"{stem}-{number}.mp4"), facts)
        )
    return outcomes, ingested.remarks + [f"Nothing moves in {paths[0]}, so it gives no clips."] * (not ingested.clips)


def _stem(folder: Path, *facts: object) -> Path:
    return folder / hashlib.sha256(ascii((_REVISION, *facts)).encode()).hexdigest()[:32]


def _ingested(footage: Footage, videos: Iterable[Video], stem: Path) -> _Ingested:
    """An earlier attempt's clips are used if all of them are still there."""
    if (finished := stem.with_suffix(".json")).exists():
        earlier = _Ingested.model_validate_json(finished.read_bytes())
        if all(Path(f"{stem}-{number}.mp4").exists() for number in range(len(earlier.clips))):
            return earlier
    clips = []
    for number, video in enumerate(videos):
        mean, mean_square = moments_of(video.overview)
        write_atomically(Path(f"{stem}-{number}.mp4"), video.mp4)
        offset = footage.files[file := footage.file_at(video.start)][0]
        times = {"start": round(video.start - offset, 3), "stop": round(video.stop - offset, 3)} if offset else {}
        facts = ClipFacts.model_validate(vars(video) | times | {"mean": mean, "mean_square": mean_square})
        clips.append(_Clip(span=video.span, is_window=video.is_window, facts=facts, file=file))
    remarks = [f"{each.path} {remark}." for _, each in footage.files for remark in each.remarks()]
    failures = {number: str(each.failure) for number, (_, each) in enumerate(footage.files) if each.failure}
    seconds = [round(each.reached, 3) for _, each in footage.files]
    ingested = _Ingested(clips=clips, lost=footage.lost, remarks=remarks, seconds=seconds, failures=failures)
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
