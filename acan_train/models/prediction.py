"""What a model says of a video, or of a stretch of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from acan_data.store.manifest import UNLABELLED


class Answers(NamedTuple):
    """A row for each video."""

    probabilities: Tensor
    features: Tensor
    """The pooled features that the method read."""


@dataclass(frozen=True)
class Prediction:
    label: int
    class_name: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliarity: float | None = None
    """How unlike the source the video is. One in twenty of the source's own pass 1. Models of format 1 have none."""
    start: float | None = None
    stop: float | None = None
    """In seconds, for a stretch of a long video."""
    windows: tuple["Prediction", ...] = ()
    """A long video's stretches, neighbours of one class joined. The other fields are then their mean."""
    lost: tuple[tuple[float, float], ...] = ()
    """The start and stop of each stretch that could not be decoded. A video that is cut off has a stop of infinity."""

    @classmethod
    def of(
        cls, probabilities: dict[str, float], unfamiliarity: float | None, unknown_above: float | None
    ) -> "Prediction":
        likeliest = max(probabilities, key=probabilities.__getitem__)
        is_unknown = unknown_above is not None and (unfamiliarity or 0) > unknown_above
        answer = (UNLABELLED, "unknown") if is_unknown else (list(probabilities).index(likeliest), likeliest)
        return cls(*answer, probabilities[likeliest], probabilities, unfamiliarity)


def of_long_video(windows: Sequence[Prediction], unknown_above: float | None) -> Prediction:
    """Windows on two sides of a pause in the recording are not neighbours."""
    runs = [[windows[0]]]
    for window in windows[1:]:
        if (window.label, window.start) != (runs[-1][-1].label, runs[-1][-1].stop):
            runs.append([])
        runs[-1].append(window)
    return replace(_mean(windows, unknown_above), windows=tuple(_mean(run, unknown_above) for run in runs))


def _mean(windows: Sequence[Prediction], unknown_above: float | None) -> Prediction:
    first, lengths = windows[0], [max((window.stop or 0) - (window.start or 0), 1e-3) for window in windows]
    if len(windows) == 1:
        return first
    rows = [[*window.probabilities.values(), window.unfamiliarity or 0] for window in windows]
    *values, unlike = np.average(rows, axis=0, weights=lengths).tolist()
    probabilities = dict(zip(first.probabilities, values, strict=True))
    mean = Prediction.of(probabilities, None if first.unfamiliarity is None else unlike, unknown_above)
    return replace(mean, start=first.start, stop=windows[-1].stop)
