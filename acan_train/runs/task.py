"""Which clips a run learns from, and which it is scored on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.records import SPLITS
from acan_data.spans import Windows
from acan_data.store.dataset import Dataset, Split
from acan_data.store.manifest import UNLABELLED
from acan_data.store.recutting import recut
from acan_train.adaptation.mix import Mix, shares_of
from acan_train.evaluation.predictions import not_trained_on
from acan_train.events.quiet import mix_allowing_for_motion, still_classes, without_quiet
from acan_train.methods import BaseMethod
from acan_train.models.config import ModelConfig
from acan_train.runs.labels import Labels, labelled_by

_UNLABELLED_SAMPLE = 256


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    classes: list[str]
    sources: list[Split]
    target: Split
    """Training splits. The target's is without its labels."""
    labelled: Split | None = None
    """The target clips that `--labels` names."""
    labelled_before: tuple[str, ...] = ()
    """By content, the target clips whose labels a saved model has already learned."""
    still_classes: tuple[str, ...] | None = None
    quiet_windows: int = 0
    """How many windows were left out of `target`, because nothing moves in them."""

    @classmethod
    def between(cls, dataset: Dataset, sources: Sequence[str], target: str, labels: Labels | None = None) -> "Task":
        for source in sources:
            if source == target:
                raise AcanError(f"The source and the target are both {source!r}. Adaptation needs two domains.")
            if sources.count(source) > 1:
                raise AcanError(f"The source {source!r} is named twice.")
            if not dataset.classes_in(source, "train"):
                raise AcanError(f"The source {source!r} has no labelled clips in a train split.")
        taught = {name for source in sources for name in dataset.classes_in(source, "train")}
        classes, names = [name for name in dataset.manifest.classes if name in taught], "+".join(sources)
        if len(classes) < 2:
            only = f"the one class {classes[0]!r}" if classes else "no class"
            raise AcanError(f"The source {names!r} has {only}. It needs two or more.")
        splits = [dataset.split(source, "train").labelled(classes) for source in sources]
        task = cls(
            dataset, classes, splits, dataset.split(target, "train").unlabelled(), still_classes=still_classes(splits)
        )
        return task._finished(labels and labelled_by(*labels, task.target, classes), f"the train split of {names!r}")

    @classmethod
    def from_labels(cls, dataset: Dataset, target: str, labels: Labels | None) -> "Task":
        """With no source, the target's own labelled clips take its place."""
        if labels is None:
            raise AcanError("There is nothing to learn from. Name a labelled domain with --source, or give --labels.")
        clips = dataset.split(target, "train").unlabelled()
        if len((labelled := labelled_by(*labels, clips, [])).classes) < 2:
            raise AcanError(f"Without a source, {labels[0]} needs labels of two classes or more.")
        still = () if any(entry.spot for entry in labelled.entries) else still_classes([labelled])
        return cls(dataset, labelled.classes, [labelled], clips, still_classes=still)._finished(
            labelled, str(labels[0])
        )

    @classmethod
    def source_free(cls, dataset: Dataset, saved: ModelConfig, target: str, labels: Labels | None = None) -> "Task":
        clips = clips_for(saved, dataset, target)
        task = cls(dataset, saved.classes, [], clips, None, saved.labelled_clips, saved.still_classes)
        return task._finished(labels and labelled_by(*labels, clips, saved.classes), "the model")

    def _finished(self, labelled: Split | None, taught_by: str) -> "Task":
        """With its labels, and without its quiet windows."""
        domain = self.target.domain
        classes, kept = (
            (labelled.classes, {entry.content for entry in labelled.entries}) if labelled else (self.classes, set())
        )
        if extra := [name for name in self.dataset.classes_in(domain, *SPLITS) if name not in classes]:
            raise AcanError(f"The domain {domain!r} has classes that {taught_by} lacks: {', '.join(extra)}.")
        if not (target := without_quiet(self.target, kept) if self.still_classes == () else self.target):
            raise AcanError(f"Nothing moves in the recordings of {domain!r}, so there is nothing to adapt to.")
        return replace(
            self, classes=classes, labelled=labelled, target=target, quiet_windows=len(self.target) - len(target)
        )

    def mix(self, given: Mix) -> Tensor | None:
        """Each class's share of `target`, if it is known."""
        if (shares := shares_of(given, self.classes)) is None or not self.still_classes:
            return shares
        return mix_allowing_for_motion(
            shares, self.target, torch.tensor([name in self.still_classes for name in self.classes])
        )

    @property
    def source_name(self) -> str:
        return "+".join(self.source_domains)

    @property
    def source_domains(self) -> list[str]:
        return [source.domain for source in self.sources if source.domain != self.target.domain]

    def labelled_splits(self, method: type[BaseMethod]) -> list[Split]:
        """What the method learns from: the sources or, for the upper bound, the target with all its labels."""
        if not (self.sources and method.uses_target_labels):
            return self.sources
        if self.labelled:
            raise AcanError("This method trains on all the dataset's target labels, so it takes no --labels.")
        return [self.dataset.split(self.target.domain, "train").labelled(self.classes)]

    def labelled_clips(self, method: type[BaseMethod]) -> tuple[str, ...]:
        """By content, every target clip whose label reaches the model."""
        splits = (*self.labelled_splits(method), self.labelled)
        now = (
            entry.content for split in splits if split and split.domain == self.target.domain for entry in split.entries
        )
        return tuple(sorted({*now, *self.labelled_before}))

    def labels_unused(self, learned: Collection[str]) -> int:
        """How many of the target's training clips have a label in the dataset, and are not among the `learned`."""
        entries = self.dataset.split(self.target.domain, "train").entries
        return sum(entry.label != UNLABELLED and entry.content not in learned for entry in entries)

    def facts_for(self, method: type[BaseMethod]) -> dict[str, Any]:
        """The keys of a model's config that every run on this task sets."""
        splits = filter(None, (*self.labelled_splits(method), self.labelled))
        clips = ((split, entry) for split in splits for entry in split.entries)
        placed = ((split, entry) for split, entry in clips if entry.recording or split.domain == self.target.domain)
        return {
            "classes": self.classes,
            "domain": self.target.domain,
            "labelled_clips": self.labelled_clips(method),
            "labelled_cuts": tuple(cut for split, entry in placed for cut in split.cuts_of(entry)),
            "still_classes": self.still_classes,
            "scaling": self.dataset.scaling,
        }

    def evaluation_splits(self, score_split: str, rules: Collection[str] = ()) -> dict[str, Split]:
        """The splits that are read after training. Refuses now what would otherwise fail only then."""
        dataset, target = self.dataset, self.target.domain
        splits = {"unlabelled target": self.target.first(_UNLABELLED_SAMPLE)}
        if dataset.classes_in(target, score_split):
            scored = dataset.for_scoring(target, score_split, self.classes)
            splits["scored target"] = not_trained_on(scored, self.labelled_clips(BaseMethod))
        elif "oracle" in rules or score_split != "test":
            raise AcanError(f"This recipe needs labels in a {score_split} split of {target!r}.")
        if "source-validation" in rules:
            held_out = [
                (source.domain, name)
                for source in self.sources
                for name in ("validation", "test")
                if dataset.classes_in(source.domain, name)
            ]
            if not held_out:
                raise AcanError("source-validation needs labels in a validation or test split of a source.")
            splits["source validation"] = dataset.for_scoring(*held_out[0], self.classes)
        return splits


def clips_for(model: ModelConfig, dataset: Dataset, domain: str) -> Split:
    """The domain's training clips without their labels, as long as those that the model reads in a recording."""
    split = dataset.split(domain, "train").unlabelled()
    if model.still_classes and any(entry.spot for entry in split.entries):
        raise AcanError(
            f"The model has a class in which nothing moves, but {domain!r} holds only the events of its recordings. "
            f"Build it again with --window {model.windows.seconds:g}."
        )
    is_its_own = dataset.manifest.official_splits or dataset.windows == model.windows
    knows_its_length = model.windows != Windows()  # Format 1 recorded none.
    return split if is_its_own or not knows_its_length else recut(split, dataset.windows, model.windows)
