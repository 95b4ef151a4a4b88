"""What can be known about a result without any target labels."""

from typing import Self

from pydantic import BaseModel
from torch import Tensor

from acan_train.models.familiarity import UNFAMILIAR


class Outlook(BaseModel, frozen=True):
    videos: int
    predicted_mix: dict[str, float]
    """The percentage of the videos that each class gets."""
    changed: int | None
    """Videos whose class adaptation changed. None if it happened in training, which leaves no unadapted model."""
    unfamiliar: int | None

    @classmethod
    def of(cls, after: Tensor, before: Tensor | None, unfamiliarity: list[float | None], classes: list[str]) -> Self:
        """From the probabilities after and before adaptation."""
        predicted, scores = after.argmax(1), [score for score in unfamiliarity if score is not None]
        counts = predicted.bincount(minlength=len(classes)).tolist()
        return cls(
            videos=len(after),
            predicted_mix={name: 100 * count / len(after) for name, count in zip(classes, counts, strict=True)},
            changed=None if before is None else int((before.argmax(1) != predicted).sum()),
            unfamiliar=sum(score > UNFAMILIAR for score in scores) if scores else None,
        )

    def describe(self) -> str:
        shares = sorted(self.predicted_mix.items(), key=lambda item: -item[1])
        mix = ", ".join(f"{name} {share:.0f}%" for name, share in shares[:10]) + (" and others" if shares[10:] else "")
        facts = [f"Its {self.videos} training videos are predicted as {mix}."]
        if self.changed is not None:
            facts.append(f"Adaptation changed the class of {self.changed}.")
        if self.unfamiliar is not None:
            facts.append(f"{self.unfamiliar} look unfamiliar, as one in twenty of the source's own would.")
        return " ".join(facts)
