"""Steps that adapt a trained model to its target. Other packages add theirs under the entry point `acan.steps`."""

from typing import Any

from acan_train.adaptation.base import Step, Target
from acan_train.plugins.registry import Registry

__all__ = ["Step", "Target", "create", "registry"]

registry: Registry[type[Step]] = Registry(
    "step",
    Step,
    {
        "known-mix": "acan_train.adaptation.known_mix:KnownMix",
        "self-training": "acan_train.adaptation.self_training:SelfTraining",
        "shot": "acan_train.adaptation.shot:SHOT",
        "statistics": "acan_train.adaptation.statistics:Statistics",
    },
)


def create(name: str, /, **options: Any) -> Step:
    kind = registry.load(name)
    return kind(kind.Config.parse(options, f"options for the step {name!r}"))
