"""Which clips a run learns from, and which it is scored on."""

from dataclasses import dataclass, replace

from acan_data.errors import AcanError
from acan_data.records import SPLITS
from acan_data.store.dataset import Dataset, Split
from acan_train.recipes.recipe import Recipe

_UNLABELLED_SAMPLE = 256


@dataclass(frozen=True)
class Task:
    dataset: Dataset
    source: str
    target: str

    def __post_init__(self) -> None:
        if self.source == self.target:
            raise AcanError(f"The source and the target are both {self.source!r}. Adaptation needs two domains.")
        in_target = self.dataset.classes_in(self.target, *SPLITS)
        if not self.classes:
            raise AcanError(f"The source {self.source!r} has no labelled clips in a train split.")
        if len(self.classes) < 2:
            raise AcanError(f"The source {self.source!r} has the one class {self.classes[0]!r}. It needs two or more.")
        if extra := [name for name in in_target if name not in self.classes]:
            raise AcanError(self._one_sided(extra, self.target, f"the train split of {self.source!r}"))
        training = self.dataset.domain(self.target).splits.get("train")
        all_known = training is not None and training.labelled == training.clips
        if all_known and (absent := [name for name in self.classes if name not in in_target]):
            raise AcanError(self._one_sided(absent, self.source, repr(self.target)))

    @property
    def classes(self) -> list[str]:
        return self.dataset.classes_in(self.source, "train")

    def has_labels(self, target_split: str) -> bool:
        return bool(self.dataset.classes_in(self.target, target_split))

    def labelled(self, domain: str, split: str) -> Split:
        return self.dataset.split(domain, split).labelled(self.classes)

    @property
    def unlabelled_target(self) -> Split:
        return self.dataset.split(self.target, "train").unlabelled()

    def evidence(self, recipe: Recipe) -> dict[str, Split]:
        """The splits that are read after training. Refuses now what would otherwise fail only then."""
        target = self.unlabelled_target
        splits = {"unlabelled target": replace(target, entries=target.entries[:_UNLABELLED_SAMPLE])}
        if self.has_labels(recipe.score_split):
            splits["scored target"] = self.dataset.for_scoring(self.target, recipe.score_split, self.classes)
        elif "oracle" in recipe.rules or recipe.score_split != "test":
            raise AcanError(f"This recipe needs labels in a {recipe.score_split} split of {self.target!r}.")
        if "source-validation" in recipe.rules:
            held_out = [name for name in ("validation", "test") if self.dataset.classes_in(self.source, name)]
            if not held_out:
                raise AcanError(f"source-validation needs labels in a validation or test split of {self.source!r}.")
            splits["source validation"] = self.dataset.for_scoring(self.source, held_out[0], self.classes)
        return splits

    @staticmethod
    def _one_sided(classes: list[str], present: str, absent: str) -> str:
        return f"Both domains need the same classes. In {present!r} but not in {absent}: {', '.join(classes)}."
