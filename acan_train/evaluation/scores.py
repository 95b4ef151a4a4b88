"""Scores, in percent."""

import numpy as np
from pydantic import BaseModel
from tabulate import tabulate
from torch import Tensor

from acan_data.store.dataset import Split

_Z = 1.959964


class Scores(BaseModel, frozen=True):
    top1: float
    top1_interval: tuple[float, float]
    """Wilson's 95% interval, which the number of videos allows. It does not cover the spread between seeds."""
    mean_class_accuracy: float
    split: str
    videos: int
    class_accuracy: dict[str, float]
    confusion: list[list[int]]

    def describe(self, partial: list[str], labels_used: int = 0) -> str:
        present, classes = len(self.class_accuracy), len(self.confusion)
        return (
            f"top-1 {self.top1:.1f}% (95% interval {self.top1_interval[0]:.1f} to {self.top1_interval[1]:.1f}), "
            f"mean class accuracy {self.mean_class_accuracy:.1f}%, on {self.videos} {self.split} videos"
            + (f" of a partial dataset ({'; '.join(partial)})" if partial else "")
            + (f", which show only {present} of the {classes} classes" if present < classes else "")
            + (f", after learning from {labels_used} target labels" if labels_used else "")
        )


class Evaluation(Scores, frozen=True):
    """What `evaluate` returns."""

    classes: list[str]
    partial: list[str]
    """Why the dataset is not the whole benchmark, if it is not."""
    labels_used: int

    def __str__(self) -> str:
        return self.describe(self.partial, self.labels_used)

    def table(self) -> str:
        """Each class's recall, and the confusion matrix."""
        rows = [
            [name, sum(counts), f"{self.class_accuracy[name]:.1f}%", *counts]
            for name, counts in zip(self.classes, self.confusion, strict=True)
            if name in self.class_accuracy
        ]
        headings = ["true class", "videos", "recall", *(f"as {name}" for name in self.classes)]
        return tabulate(rows, headings, disable_numparse=True, colglobalalign="right", colalign=["left"])


def score(probabilities: Tensor, split: Split) -> Scores:
    confusion = np.zeros((len(split.classes),) * 2, int)
    np.add.at(confusion, (np.array(split.labels), probabilities.argmax(1).numpy()), 1)
    by_class = {split.classes[label]: 100 * row[label] / row.sum() for label, row in enumerate(confusion) if row.any()}
    return Scores(
        top1=100 * confusion.trace() / len(split),
        top1_interval=_wilson_interval(int(confusion.trace()), len(split)),
        mean_class_accuracy=sum(by_class.values()) / len(by_class),
        split=split.name,
        videos=len(split),
        class_accuracy=by_class,
        confusion=confusion.tolist(),
    )


def _wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """Written out, because importing scipy takes longer than scoring."""
    centre, half = hits + _Z**2 / 2, _Z * (hits * (count - hits) / count + _Z**2 / 4) ** 0.5
    return max(100 * (centre - half) / (count + _Z**2), 0), min(100 * (centre + half) / (count + _Z**2), 100)
