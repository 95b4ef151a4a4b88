"""A run's result: typed, as `metrics.json`, and in words."""

from typing import Any, Self

from acan_train import methods
from acan_train.evaluation.label_free import LabelFreeChecks
from acan_train.evaluation.scores import Scores
from acan_train.evaluation.selection import Selected


class Metrics(Selected, frozen=True):
    """docs/formats.md describes each key. Runs of earlier formats lack those that have a default."""

    scores: Scores | None
    method: str
    encoder: str
    adapt: list[str] | None = None
    source: str
    sources: list[str]
    target: str
    seed: int
    outlook: LabelFreeChecks | None = None
    collapse_warning: str | None
    mixed_code_warning: str | None = None
    uses_target_labels: bool
    labels_used: int = 0
    labels_unused: int = 0
    source_free: str | None = None
    normalisation: dict[str, Any]
    batchnorm_statistics: str
    dataset: dict[str, str | None]
    partial: list[str]

    @classmethod
    def from_flat(cls, stored: dict[str, Any]) -> Self:
        scores = {name: stored.get(f"target_{name}") for name in Scores.model_fields}
        known = {"sources": [stored["source"]], "scores": None if scores["top1"] is None else scores}
        return cls.model_validate(known | stored)

    @property
    def target_top1(self) -> float | None:
        """In percent. None if the target has no labels to score on."""
        return self.scores.top1 if self.scores else None

    def flat(self) -> dict[str, Any]:
        scores = self.scores.model_dump(mode="json") if self.scores else {"top1": None}
        return {f"target_{name}": value for name, value in scores.items()} | self.model_dump(exclude={"scores"})

    def describe(self) -> str:
        lines = [f"{self.heading()}: {self.result()}.", *(f"Warning: {warning}" for warning in self.warnings())]
        if self.outlook:
            lines += [
                *self.outlook.facts(),
                f"Verdict: {self.outlook.verdict_in_words()}",
                f"Next: {self.outlook.next_step()}",
            ]
        return "\n".join(lines)

    def result(self) -> str:
        return (
            self.scores.describe(self.partial)
            if self.scores
            else "no score, because the target has no labelled test split"
        )

    def warnings(self) -> list[str]:
        return [warning for warning in (self.collapse_warning, self.mixed_code_warning) if warning]

    def heading(self) -> str:
        remarks = ["our reading of it"] if methods.is_our_reading(self.method) else []
        if self.source_free:
            remarks.append(f"adapted by {self.source_free}, without its source")
        if self.uses_target_labels:
            remarks.append(f"trained on {self.labels_used or 'all'} of the target's labels")
        elif self.method == "source-only":
            remarks.append(self._taken_from_the_target())
        if self.selection == "oracle":
            remarks.append("oracle: chosen by the labels it is scored on")
        direction = f"{self.source} to {self.target}" if self.source else f"for {self.target}"
        return f"{self.method}, {direction}" + "".join(f" ({remark})" for remark in remarks)

    def _taken_from_the_target(self) -> str:
        """Source-only's name hides that statistics and steps adapt it too."""
        used = {
            "colour": self.normalisation["domain"] == self.target,
            "BatchNorm": self.batchnorm_statistics == "target",
        }
        kinds = " and ".join(kind for kind in used if used[kind])
        remarks = [f"with the target's {kinds} statistics"] if kinds else []
        remarks += [f"adapted by {step}" for step in self.adapt or () if step not in methods.load(self.method).adapt]
        return ", ".join(remarks) or "no adaptation"
