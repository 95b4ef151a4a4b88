"""From video files to predictions: decoded once, in threads, while the model takes them in batches."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.files import Excerpt, FileReader
from acan_data.spans import Windows
from acan_data.system.parallel import usable_cores
from acan_data.system.progress import progress
from acan_data.system.threads import chain_ahead
from acan_train.models.config import ModelConfig
from acan_train.models.prediction import Answers, Prediction, of_long_video

log = logging.getLogger(__name__)

_VIEWS_ON_A_CPU, _VIEWS_ON_A_GPU = 8, 32
_MOST_WORKERS = 8


class Classifier(Protocol):
    """What predicting needs of a model."""

    config: ModelConfig

    @property
    def device(self) -> torch.device: ...

    def from_any_clips(self, clips: Tensor) -> Tensor: ...

    def answers(self, inputs: Tensor, views: int) -> Answers: ...

    def unfamiliarity(self, features: Tensor) -> list[float | None]: ...


def predict_each(
    model: Classifier,
    videos: Sequence[Path],
    unknown_above: float | None = None,
    window: float | None = None,
    workers: int | None = None,
    fps: float | None = None,
) -> Iterator[Prediction | AcanError]:
    """In order, each as soon as it is known. A video that cannot be read gives the error that says why."""
    if unknown_above is not None and not model.config.knows_source:
        raise AcanError("This model is of an earlier release, and cannot tell unfamiliar videos. Train it again.")
    config, threads = model.config, min(usable_cores(), _MOST_WORKERS) if workers is None else max(workers, 1)
    cutting = Windows.of(window) if window else config.windows
    reader = FileReader(config.shape, config.test_clips, config.scaling, cutting, fps)
    remaining, windows = iter(videos), list[Prediction]()
    bar = progress("Predicting", "clip", delay=10, leave=False)
    with bar, closing(chain_ahead(reader.excerpts, videos, threads)) as excerpts:
        for batch in _batches(excerpts, model):
            bar.update(len(batch))
            answers = _answers(model, [item for item in batch if isinstance(item, Excerpt)], unknown_above)
            for item in batch:
                if isinstance(item, VideoError):
                    windows = []
                    yield AcanError(f"{next(remaining)} {item}.")
                    continue
                windows.append(next(answers))
                if item.is_last:
                    video = next(remaining)
                    for remark in item.remarks:
                        log.warning("%s %s.", video, remark)
                    whole = of_long_video(windows, unknown_above) if item.window else windows[0]
                    yield replace(whole, lost=tuple(span[:2] for span in item.lost))
                    windows = []


def embed_each(model: Classifier, videos: Sequence[Path], fps: float | None = None) -> Iterator[Tensor]:
    """Each video's features. Those of a long one are the mean over its windows."""
    config, remaining, windows = model.config, iter(videos), list[Tensor]()
    reader = FileReader(config.shape, config.test_clips, config.scaling, config.windows, fps)
    with closing(chain_ahead(reader.excerpts, videos, min(usable_cores(), _MOST_WORKERS))) as excerpts:
        for item in excerpts:
            if isinstance(item, VideoError):
                raise AcanError(f"{next(remaining)} {item}.")
            windows.append(model.answers(model.from_any_clips(item.views), config.test_clips).features[0])
            if item.is_last:
                next(remaining)
                yield torch.stack(windows).mean(0)
                windows = []


def _batches(excerpts: Iterator[Excerpt | VideoError], model: Classifier) -> Iterator[list[Excerpt | VideoError]]:
    """The first holds one alone, so that the first answer does not wait for others."""
    views, size = _VIEWS_ON_A_CPU if model.device.type == "cpu" else _VIEWS_ON_A_GPU, 1
    while batch := list(islice(excerpts, size)):
        yield batch
        size = max(views // model.config.test_clips, 1)


def _answers(model: Classifier, excerpts: list[Excerpt], unknown_above: float | None) -> Iterator[Prediction]:
    views = torch.cat([excerpt.views for excerpt in excerpts])
    probabilities, features = model.answers(model.from_any_clips(views), model.config.test_clips)
    for excerpt, values, unlike in zip(excerpts, probabilities.tolist(), model.unfamiliarity(features), strict=True):
        start, stop = excerpt.window or (None, None)
        answer = Prediction.of(dict(zip(model.config.classes, values, strict=True)), unlike, unknown_above)
        yield replace(answer, start=start, stop=stop)
