"""Scores, in percent."""

import math
from statistics import NormalDist
from typing import Any

import torch
from torch import Tensor

from acan_data.store.dataset import Split


def score(probabilities: Tensor, split: Split) -> dict[str, Any]:
    labels, count = torch.tensor([entry.label for entry in split.entries]), len(split.classes)
    confusion = torch.bincount(labels * count + probabilities.argmax(1), minlength=count**2).view(count, count).tolist()
    correct = sum(row[label] for label, row in enumerate(confusion))
    by_class = {split.classes[label]: 100 * row[label] / sum(row) for label, row in enumerate(confusion) if any(row)}
    return {
        "top1": 100 * correct / len(split),
        "top1_interval": wilson_interval(correct, len(split)),
        "mean_class_accuracy": sum(by_class.values()) / len(by_class),
        "split": split.name,
        "videos": len(split),
        "class_accuracy": by_class,
        "confusion": confusion,
    }


def wilson_interval(correct: int, total: int) -> list[float]:
    """The 95% interval that the number of test videos allows. It does not cover the spread between seeds."""
    z = NormalDist().inv_cdf(0.975)
    centre = correct + z**2 / 2
    reach = z * math.sqrt(correct * (total - correct) / total + z**2 / 4)
    return [min(max(100 * edge / (total + z**2), 0.0), 100.0) for edge in (centre - reach, centre + reach)]
