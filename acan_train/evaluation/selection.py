"""Choosing among a run's snapshots. Only the rule called `oracle` reads the target's labels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.special import entr

from acan_data.store.dataset import Split
from acan_train.evaluation.scores import score
from acan_train.losses import mutual_information


@dataclass(frozen=True)
class Rule:
    evidence: str
    """Which of the task's splits it reads."""
    merit: Callable[[Tensor, Split], float]
    """From a snapshot's class probabilities on that split. The highest wins."""


def _accuracy(probabilities: Tensor, split: Split) -> float:
    return score(probabilities, split).top1


RULES = {
    "source-validation": Rule("source validation", _accuracy),
    "nuclear-norm": Rule("unlabelled target", lambda probabilities, _: nuclear_norm(probabilities)),
    "information": Rule("unlabelled target", lambda probabilities, _: information(probabilities)),
    "oracle": Rule("scored target", _accuracy),
}


def choose(merits: dict[int, dict[str, float]], rule: str) -> int:
    """The step that the rule picks. A tie goes to the later one."""
    return max(merits, key=lambda step: (0 if rule == "last" else merits[step][rule], step))


def points_lost(merits: dict[int, dict[str, float]]) -> dict[str, float]:
    """What each rule's pick loses against the oracle's."""
    best = merits[choose(merits, "oracle")]
    return {
        rule: best["oracle"] - merits[choose(merits, rule)]["oracle"] for rule in ("last", *best) if rule != "oracle"
    }


def nuclear_norm(probabilities: Tensor) -> float:
    """Batch nuclear norm (Cui et al., 2020), scaled so that confident, evenly spread predictions give 1."""
    videos, classes = probabilities.shape
    return float(torch.linalg.matrix_norm(probabilities, "nuc") / (videos * min(videos, classes)) ** 0.5)


def information(probabilities: Tensor) -> float:
    """The mutual information between videos and predicted classes, in nats."""
    return float(mutual_information(probabilities.clamp(min=1e-30).log()))


def collapse_warning(probabilities: Tensor) -> str | None:
    videos, classes = probabilities.shape
    shares = torch.bincount(probabilities.argmax(1), minlength=classes) / videos
    in_use = float(entr(shares).sum().exp())
    if in_use >= 1 + 0.4 * (min(classes, videos) - 1):
        return None
    return (
        f"The target's predictions have collapsed onto about {in_use:.1f} of {classes} classes, and {shares.max():.0%} "
        "are one class. Unless the target really is that uneven, training has failed."
    )
