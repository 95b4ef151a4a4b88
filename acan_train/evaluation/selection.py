"""Choosing among a run's snapshots. Only the rule called `oracle` reads the target's labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import torch
from pydantic import BaseModel, Field
from torch import Tensor
from torch.special import entr

from acan_data.store.dataset import Split
from acan_train.evaluation.scores import score
from acan_train.losses import mutual_information
from acan_train.plugins.options import Options


class Selection(Options):
    """The keys of a recipe that choose among the snapshots."""

    selection: Literal["last", "source-validation", "nuclear-norm", "information", "oracle"] = "last"
    snapshots: int = Field(default=5, ge=2)
    """How many evenly spaced steps a rule other than `last` chooses from."""
    compare_selection: bool = False
    """Also report what each rule would lose against the oracle. It does not change which model is saved."""

    @property
    def rules(self) -> list[str]:
        """The rules to work out."""
        return [rule for rule in RULES if self.compare_selection or rule == self.selection]


@dataclass(frozen=True)
class Rule:
    split: str
    """Which of the task's splits it reads."""
    score: Callable[[Tensor, Split], float]
    """From a snapshot's class probabilities on that split. The highest wins."""


def _accuracy(probabilities: Tensor, split: Split) -> float:
    return score(probabilities, split).top1


RULES = {
    "source-validation": Rule("source validation", _accuracy),
    "nuclear-norm": Rule("unlabelled target", lambda probabilities, _: nuclear_norm(probabilities)),
    "information": Rule("unlabelled target", lambda probabilities, _: information(probabilities)),
    "oracle": Rule("scored target", _accuracy),
}


class Selected(BaseModel, frozen=True):
    """How a run's model was chosen, under the names that `metrics.json` has."""

    steps: int = 0
    selection: str = "last"
    selected_step: int = 0
    snapshots: list[dict[str, int | float]] = []
    points_lost_to_oracle: dict[str, float] | None = None

    @classmethod
    def among(cls, scores: dict[int, dict[str, float]], settings: Selection) -> Self:
        """`scores` has each rule's score for the snapshot of each step."""
        return cls(
            steps=max(scores),
            selection=settings.selection,
            selected_step=choose(scores, settings.selection),
            snapshots=[{"step": step, **values} for step, values in scores.items() if values],
            points_lost_to_oracle=points_lost(scores) if settings.compare_selection else None,
        )


def choose(scores: dict[int, dict[str, float]], rule: str) -> int:
    """The step that the rule picks. A tie goes to the later one."""
    return max(scores, key=lambda step: (0 if rule == "last" else scores[step][rule], step))


def points_lost(scores: dict[int, dict[str, float]]) -> dict[str, float]:
    """What each rule's pick loses against the oracle's."""
    best = scores[choose(scores, "oracle")]
    return {
        rule: best["oracle"] - scores[choose(scores, rule)]["oracle"] for rule in ("last", *best) if rule != "oracle"
    }


def nuclear_norm(probabilities: Tensor) -> float:
    """Batch nuclear norm (Cui et al., 2020), scaled so that confident, evenly spread predictions give 1."""
    videos, classes = probabilities.shape
    return float(torch.linalg.matrix_norm(probabilities, "nuc") / (videos * min(videos, classes)) ** 0.5)


def information(probabilities: Tensor) -> float:
    """The mutual information between videos and predicted classes, in nats."""
    return float(mutual_information(probabilities.clamp(min=1e-30).log()))


def collapse_warning(probabilities: Tensor, classes: list[str]) -> str | None:
    shares = torch.bincount(probabilities.argmax(1), minlength=len(classes)) / len(probabilities)
    if entr(shares).sum().exp() >= 1 + 0.4 * (min(probabilities.shape) - 1):
        return None
    return (
        f"The model gives most clips the same few classes: {shares.max():.0%} are {classes[shares.argmax()]!r}. "
        "Unless the target really is that uneven, training has failed."
    )
