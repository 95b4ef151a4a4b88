"""What can be known about a result without any target labels."""

from typing import Literal, Self

from pydantic import BaseModel
from torch import Tensor

from acan_train.models.familiarity import UNFAMILIAR

Verdict = Literal["good", "poor", "unknown"]
GOOD_FROM, POOR_BELOW, _FEWEST_VIDEOS = 0.87, 0.8, 20
_VERDICTS: dict[Verdict, str] = {
    "good": "This model probably works. In our tests, nine in ten runs with such signs got over 70% right.",
    "poor": "This model is probably often wrong. In our tests, most runs with such signs got under 70% right.",
    "unknown": "acan cannot tell how well this model works, because no labelled clips were kept back to score it on.",
}
_NEXT_STEPS: dict[Verdict, str] = {
    "good": "Check some of its answers with `acan review`.",
    "poor": "Label about twenty clips with `acan review`, and train again with --labels.",
    "unknown": "Check some of its answers with `acan review`, or add a labelled test split to get a score.",
}


def soundness(after: Tensor, before: Tensor) -> float:
    """The mean of two signs, from the probabilities after and before adaptation: confidence, and classes kept."""
    return float(after.amax(1).mean() + (after.argmax(1) == before.argmax(1)).float().mean()) / 2


def verdict_on(after: Tensor, before: Tensor) -> Verdict:
    if len(after) < _FEWEST_VIDEOS:
        return "unknown"
    value = soundness(after, before)
    return "good" if value >= GOOD_FROM else "poor" if value < POOR_BELOW else "unknown"


class LabelFreeChecks(BaseModel, frozen=True):
    videos: int
    predicted_mix: dict[str, float]
    """The percentage of the videos that each class gets."""
    changed: int | None
    """Videos whose class adaptation changed. None without an adaptation step, and for a model that reads pixels."""
    unfamiliar: int | None
    verdict: Verdict = "unknown"

    @classmethod
    def of(
        cls, after: Tensor, before: Tensor | None, unfamiliarity: list[float | None], classes: list[str], judges: bool
    ) -> Self:
        """From the probabilities after and before adaptation. It `judges` only where its signs were measured."""
        predicted, scores = after.argmax(1), [score for score in unfamiliarity if score is not None]
        counts = predicted.bincount(minlength=len(classes)).tolist()
        return cls(
            videos=len(after),
            predicted_mix={name: 100 * count / len(after) for name, count in zip(classes, counts, strict=True)},
            changed=None if before is None else int((before.argmax(1) != predicted).sum()),
            unfamiliar=sum(score > UNFAMILIAR for score in scores) if scores else None,
            verdict=verdict_on(after, before) if judges and before is not None else "unknown",
        )

    def facts(self) -> list[str]:
        shares = sorted(self.predicted_mix.items(), key=lambda item: -item[1])
        mix = ", ".join(f"{name} {share:.0f}%" for name, share in shares[:10]) + (" and others" if shares[10:] else "")
        facts = [f"The target's {self.videos} clips are predicted as {mix}."]
        if self.changed is not None:
            facts.append(f"Adaptation changed the predicted class of {self.changed} of the {self.videos} clips.")
        if self.unfamiliar is not None:
            share = f"{self.unfamiliar} of the {self.videos} clips ({self.unfamiliar / self.videos:.0%})"
            facts.append(f"Compared with the source, {share} look unusual. Up to 5% is normal.")
        return facts

    def verdict_in_words(self) -> str:
        return _VERDICTS[self.verdict]

    def next_step(self) -> str:
        return _NEXT_STEPS[self.verdict]
