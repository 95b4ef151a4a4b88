"""From videos to predictions: each is decoded once, while the model takes their clips in batches."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import InitVar, dataclass, field, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.files import Ending, Excerpt, FileReader, Item, Source
from acan_data.loading.many_files import excerpts_of_files
from acan_data.spans import Windows, checked_rate
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_data.video.live import ArrayFootage
from acan_train.events.prediction import Joiner, Mean, Prediction
from acan_train.models.model import Model
from acan_train.runtime.hardware import default_workers
from acan_train.runtime.passes import pass_threads

log = logging.getLogger(__name__)

_WINDOWS_IN_AN_ACTION = 3


@dataclass(frozen=True)
class Query:
    """The flags of `acan predict` that decide its answers, and how many videos are decoded at once."""

    unknown_above: float | None = None
    window: float | None = None
    fps: float | None = None
    min_confidence: float = 0
    start_time: InitVar[datetime | str | None] = None
    workers: int | None = None
    began: datetime | None = field(init=False)

    def __post_init__(self, start_time: datetime | str | None) -> None:
        object.__setattr__(self, "fps", checked_rate(self.fps))
        if not 0 <= self.min_confidence <= 1:
            raise AcanError(f"min_confidence is a number from 0 to 1, not {self.min_confidence}.")
        object.__setattr__(self, "began", _as_time(start_time))


class Finished(NamedTuple):
    """Follows a video's last event."""

    whole: Prediction
    """Without its `windows`."""


class _Answer(NamedTuple):
    """For one excerpt."""

    probabilities: list[float]
    features: Tensor
    unfamiliarity: float | None


def sources_of(videos: Any, fps: float | None) -> tuple[list[Source], bool]:
    """For a path, several paths, or one video's frames. Also says whether it is just one video."""
    if isinstance(videos, str | os.PathLike):
        return [Path(videos)], True
    videos = (
        videos.cpu().numpy() if isinstance(videos, Tensor) else videos if hasattr(videos, "shape") else list(videos)
    )
    if all(isinstance(video, str | os.PathLike) for video in videos):
        return list(map(Path, videos)), False
    return [frames_at(fps, videos)], True


def frames_at(fps: float | None, frames: Iterable[Any]) -> Source:
    if not (rate := checked_rate(fps)):
        raise AcanError("Frames in memory have no times. Give their rate, as in fps=25.")
    return ArrayFootage(frames, rate)


def predict_each(
    model: Model, sources: Sequence[Source], query: Query, as_recordings: bool = False
) -> Iterator[Prediction]:
    """One prediction for each video. That of a recording holds its events."""
    events = list[Prediction]()
    for _, result in results(model, sources, query, as_recordings):
        if isinstance(result, AcanError):
            raise result
        if isinstance(result, Finished):
            yield replace(result.whole, windows=() if result.whole.start is None else tuple(events))
            events = []
        else:
            events.append(result)


def results(
    model: Model, sources: Sequence[Source], query: Query, as_recordings: bool = False
) -> Iterator[tuple[int, Prediction | Finished | AcanError]]:
    """With each video's number: its events, each as soon as it ends, and then `Finished` or the error that stopped it.

    A short video is one event.
    """
    if query.unknown_above is not None and not model.config.knows_source:
        raise AcanError("This model is of an earlier release, and cannot tell unfamiliar videos. Train it again.")
    if query.began and len(sources) > 1:
        raise AcanError(f"A start time is for one recording, but there are {len(sources)} videos.")
    number, joiner, mean = 0, Joiner(query.unknown_above), None
    for item, answer in _answered(model, sources, query, as_recordings):
        if isinstance(item, Excerpt):
            assert answer
            window = _prediction(model, item, answer, query)
            mean.add(window) if mean else (mean := Mean(window))
            ended = joiner.add(window, item.ends_a_stretch) if item.window else iter([window])
            yield from ((number, event) for event in ended if event.confidence >= query.min_confidence)
            continue
        yield from ((number, event) for event in joiner.finish() if event.confidence >= query.min_confidence)
        name = _name(sources[number])
        yield (
            number,
            AcanError(f"{name} {item}.") if isinstance(item, VideoError) else _finished(model, name, item, mean, query),
        )
        number, mean = number + 1, None


def embed_each(model: Model, sources: Sequence[Source], query: Query) -> Iterator[Tensor]:
    """Each video's features. Those of a recording are the mean over its windows that move."""
    remaining, windows = iter(sources), list[Tensor]()
    for item, answer in _answered(model, sources, query, as_recordings=False):
        if answer:
            windows.append(answer.features)
            continue
        name = _name(next(remaining))
        if isinstance(item, VideoError) or not windows:
            raise AcanError(f"{name} {item if isinstance(item, VideoError) else 'shows no motion'}.")
        yield torch.stack(windows).mean(0)
        windows = []


def _answered(
    model: Model, sources: Sequence[Source], query: Query, as_recordings: bool
) -> Iterator[tuple[Item, _Answer | None]]:
    config = model.config
    windows = config.windows if query.window is None else Windows.of(query.window)
    windows = windows.model_copy(update={"above": 0}) if as_recordings else windows
    longest_action = 0 if query.window else _WINDOWS_IN_AN_ACTION * windows.seconds
    reader = FileReader(
        config.shape, config.test_clips, config.scaling, windows, query.fps, config.skips_stillness, longest_action
    )
    if len(paths := [source for source in sources if isinstance(source, Path)]) == len(sources):
        items = excerpts_of_files(reader, paths, query.workers, default_workers(model.device))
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
            yield from ((item, next(remaining) if isinstance(item, Excerpt) else None) for item in batch)


def _answers(model: Model, inputs: Tensor) -> list[_Answer]:
    probabilities, features = model.answers(inputs, model.config.test_clips)
    return list(map(_Answer, probabilities.tolist(), features, model.unfamiliarity(features)))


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


def _prediction(model: Model, excerpt: Excerpt, answer: _Answer, query: Query) -> Prediction:
    probabilities = dict(zip(model.config.classes, answer.probabilities, strict=True))
    prediction = Prediction.of(probabilities, answer.unfamiliarity, query.unknown_above)
    return prediction.at(*excerpt.window, query.began or excerpt.began) if excerpt.window else prediction


def _finished(model: Model, name: str, ending: Ending, mean: Mean | None, query: Query) -> Finished:
    for remark in ending.remarks:
        log.warning("%s %s.", name, remark)
    if mean and not ending.is_recording:
        whole = mean.first
    else:
        whole = mean.prediction(query.unknown_above) if mean else Prediction.no_action(model.config.classes)
        whole = whole.at(0, ending.seconds, query.began or ending.began)
    return Finished(replace(whole, lost=tuple(span[:2] for span in ending.lost)))


def _name(source: Source) -> str:
    return (
        str(source) if isinstance(source, Path) else "The video" if isinstance(source, ArrayFootage) else "The stream"
    )


def _as_time(given: datetime | str | None) -> datetime | None:
    if given is None or type(given) is datetime:
        return given
    given = str(given)  # NumPy's and pandas' times print in ISO format.
    try:
        return datetime.now().astimezone() if given.strip().lower() == "now" else datetime.fromisoformat(given.strip())
    except ValueError:
        raise AcanError(
            f'A start time is `now`, or a date and time like "2026-03-01 22:00:00". Not {given!r}.'
        ) from None
