"""From videos to predictions: each is decoded once, while the model takes their clips in batches."""

import logging
import os
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.files import Excerpt, Item, Source
from acan_data.loading.many_files import excerpts_of_files
from acan_data.spans import checked_rate
from acan_data.system.pipes import DrainedPipe
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_data.video.consecutive import recordings_among
from acan_data.video.footage import Footage
from acan_data.video.live import ArrayFootage
from acan_train.events.prediction import Prediction
from acan_train.models.model import Model
from acan_train.models.query import Query
from acan_train.models.timeline import Timeline
from acan_train.runtime.hardware import default_workers
from acan_train.runtime.passes import pass_threads

log = logging.getLogger(__name__)

Video = Path | Footage | DrainedPipe


class Finished(NamedTuple):
    """Follows a video's last event."""

    whole: Prediction
    """Without its `windows`."""


class _Answer(NamedTuple):
    """For one excerpt."""

    probabilities: dict[str, float]
    features: Tensor
    unfamiliarity: float | None


def sources_of(videos: Any, fps: float | None) -> tuple[list[Video], bool]:
    """For a path, several paths, or one video's frames. Also says whether it is just one video."""
    if isinstance(videos, str | os.PathLike):
        return [Path(videos)], True
    videos = (
        videos.cpu().numpy() if isinstance(videos, Tensor) else videos if hasattr(videos, "shape") else list(videos)
    )
    if all(isinstance(video, str | os.PathLike) for video in videos):
        return list(map(Path, videos)), False
    return [frames_at(fps, videos)], True


def frames_at(fps: float | None, frames: Iterable[Any]) -> Video:
    if not (rate := checked_rate(fps)):
        raise AcanError("Frames in memory have no times. Give their rate, as in fps=25.")
    return ArrayFootage(frames, rate)


def predict_each(
    model: Model, videos: Sequence[Video], query: Query, as_recordings: bool = False
) -> Iterator[Prediction]:
    """One prediction for each video. That of a recording holds the events that start in it."""
    events = defaultdict[int, list[Prediction]](list)
    for number, result in results(model, videos, query, as_recordings):
        if isinstance(result, AcanError):
            raise result
        if isinstance(result, Finished):
            own = sorted(events.pop(number, ()), key=lambda event: event.start or 0)
            yield replace(result.whole, windows=() if result.whole.start is None else tuple(own))
        else:
            events[number].append(result)


def results(
    model: Model, videos: Sequence[Video], query: Query, as_recordings: bool = False
) -> Iterator[tuple[int, Prediction | Finished | AcanError]]:
    """With each video's number: its events, each as soon as it ends, and then `Finished` or the error that stopped it.

    A short video is one event. Consecutive files are one recording, unless each is to count `as_recordings`.
    """
    sources = _sources(videos, joins=not as_recordings)
    if query.began and len(sources) > 1:
        raise AcanError(f"A start time is for one recording, but there are {len(sources)}.")
    number, timeline = 0, Timeline(model.config.classes, query, 0)
    for item, answer in _answered(model, sources, query, as_recordings):
        if isinstance(item, Excerpt):
            window = answer and Prediction.of(answer.probabilities, answer.unfamiliarity, query.unknown_above)
            timeline = timeline if timeline.is_open else Timeline(model.config.classes, query, number)
            yield from timeline.add(item, window)
            continue
        yield from timeline.finish()
        if isinstance(item, VideoError):
            yield number, AcanError(f"{_name(videos[number])} {item}.")
        else:
            for remark in item.remarks:
                log.warning("%s %s.", _name(videos[number]), remark)
            yield number, Finished(timeline.whole(number, item))
        number += 1


def embed_each(model: Model, videos: Sequence[Video], query: Query) -> Iterator[Tensor]:
    """Each video's features. Those of a recording are the mean over its events."""
    remaining, windows = iter(videos), list[Tensor]()
    for item, answer in _answered(model, _sources(videos, joins=False), query, as_recordings=False):
        if answer:
            windows.append(answer.features)
            continue
        name = _name(next(remaining))
        if isinstance(item, VideoError) or not windows:
            raise AcanError(f"{name} {item if isinstance(item, VideoError) else 'shows no motion'}.")
        yield torch.stack(windows).mean(0)
        windows = []


def _sources(videos: Sequence[Video], joins: bool) -> list[Source]:
    if joins and len(paths := [video for video in videos if isinstance(video, Path)]) == len(videos):
        return [*recordings_among(paths)]
    return [[video] if isinstance(video, Path) else video for video in videos]


def _answered(
    model: Model, sources: Sequence[Source], query: Query, as_recordings: bool
) -> Iterator[tuple[Item, _Answer | None]]:
    config, reader = model.config, query.reader_for(model.config, as_recordings)
    if len(files := [source for source in sources if isinstance(source, list)]) == len(sources):
        items = excerpts_of_files(reader, files, query.workers, default_workers(model.device))
        size, threads = max(model.inputs.new_clips_a_pass // config.test_clips, 1), pass_threads(model.device)
    else:  # A live source may be silent for hours, so no clip waits for others.
        items, size, threads = (item for item in chain.from_iterable(map(reader.excerpts, sources))), 1, 0

    def prepared(batch: list[Item]) -> tuple[list[Item], Tensor | None]:
        views = [view for item in batch if isinstance(item, Excerpt) for view in item.views]
        return batch, model.inputs.from_clips(views, config.levelling) if views else None

    batches = map_ahead(prepared, _batches(items, size), threads)
    with progress("Predicting", "clip", delay=10, leave=False) as bar, closing(items), closing(batches):
        for batch, inputs in batches:
            answers = [] if inputs is None else _answers(model, inputs)
            bar.update(len(answers))
            remaining = iter(answers)
            yield from ((item, next(remaining, None) if isinstance(item, Excerpt) else None) for item in batch)


def _answers(model: Model, inputs: Tensor) -> list[_Answer]:
    probabilities, features = model.answers(inputs, model.config.test_clips)
    by_name = (dict(zip(model.config.classes, row, strict=True)) for row in probabilities.tolist())
    return list(map(_Answer, by_name, features, model.unfamiliarity(features)))


def _batches(items: Generator[Item, None, None], size: int) -> Iterator[list[Item]]:
    """Of `size` excerpts. The first holds one alone, so that the first answer does not wait for others."""
    batch, room = list[Item](), 1
    for item in items:
        batch.append(item)
        room -= isinstance(item, Excerpt)
        if not room or not any(isinstance(each, Excerpt) for each in batch):
            yield batch
            batch, room = [], room or size
    yield batch


def _name(video: Video) -> str:
    return str(video) if isinstance(video, Path) else "The video" if isinstance(video, ArrayFootage) else "The stream"
