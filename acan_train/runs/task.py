"""Which clips a run learns from, and which it is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.records import SPLITS
from acan_data.spans import Windows
from acan_data.store.dataset import Dataset, Split
from acan_data.store.recutting import recut
from acan_train.evaluation.predictions import not_trained_on
from acan_train.methods import BaseMethod
from acan_train.models.config import ModelConfig
from acan_train.recipes.recipe import Recipe
from acan_train.runs.labels import labelled_by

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

    @classmethod
    def between(cls, dataset: Dataset, sources: Sequence[str], target: str) -> "Task":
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
            raise AcanError(f"The source {names!r} has the one class {classes[0]!r}. It needs two or more.")
        _refuse_other_classes(dataset, target, classes, f"the train split of {names!r}")
        splits = [dataset.split(source, "train").labelled(classes) for source in sources]
        return cls(dataset, classes, splits, dataset.split(target, "train").unlabelled())

    @classmethod
    def source_free(cls, dataset: Dataset, saved: ModelConfig, target: str) -> "Task":
        _refuse_other_classes(dataset, target, saved.classes, "the model")
        return cls(dataset, saved.classes, [], clips_for(saved, dataset, target), None, saved.labelled_clips)

    def with_labels(self, table: str | Path | None) -> "Task":
        return replace(self, labelled=labelled_by(Path(table), self.target, self.classes)) if table else self

    @property
    def source_name(self) -> str:
        return "+".join(source.domain for source in self.sources)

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

    def evaluation_splits(self, recipe: Recipe) -> dict[str, Split]:
        """The splits that are read after training. Refuses now what would otherwise fail only then."""
        dataset, target = self.dataset, self.target.domain
        splits = {"unlabelled target": replace(self.target, entries=self.target.entries[:_UNLABELLED_SAMPLE])}
        if dataset.classes_in(target, recipe.score_split):
            scored = dataset.for_scoring(target, recipe.score_split, self.classes)
            splits["scored target"] = not_trained_on(scored, self.labelled_clips(BaseMethod))
        elif "oracle" in recipe.rules or recipe.score_split != "test":
            raise AcanError(f"This recipe needs labels in a {recipe.score_split} split of {target!r}.")
        if "source-validation" in recipe.rules:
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
    is_its_own = dataset.manifest.official_splits or dataset.windows == model.windows
    knows_its_length = model.windows != Windows()  # Format 1 recorded none.
    return split if is_its_own or not knows_its_length else recut(split, dataset.windows, model.windows)


def _refuse_other_classes(dataset: Dataset, target: str, classes: list[str], teacher: str) -> None:
    if extra := [name for name in dataset.classes_in(target, *SPLITS) if name not in classes]:
        raise AcanError(f"A class cannot be learned if it is in {target!r} but not in {teacher}: {', '.join(extra)}.")
