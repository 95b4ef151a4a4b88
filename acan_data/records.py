"""What every source of videos hands to the builder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acan_data.copies import Occurrence
from acan_data.spans import WHOLE, Span

SPLITS = ("train", "validation", "test")
DOMAIN_PATTERN = r"[^\W_](?:[\w -]*\w)?"  # Safe as a folder, in a glob, and as a `datasets` config name.


@dataclass(frozen=True)
class Record:
    path: Path
    name: str
    domain: str
    split: str
    class_name: str | None
    span: Span = WHOLE
    rate: float | None = None
    """The frames a second of a folder of frames."""
    is_official: bool = False
    """It is in a benchmark's published split."""

    @property
    def origin(self) -> str:
        return str(self.path) if self.span == WHOLE else f"{self.path}, {self.span}"

    def occurrence(self, content: str) -> Occurrence:
        return Occurrence(content, self.domain, self.split, self.class_name, self.origin)


@dataclass(frozen=True)
class Failure:
    record: Record
    reason: str

    def __str__(self) -> str:
        return f"{self.record.origin} ({self.record.domain}/{self.record.split}) {self.reason}"


@dataclass(frozen=True)
class Collection:
    records: list[Record]
    classes: list[str]
    kind: str = "custom"
    """Names the card in `dataset_cards/`."""
    card_facts: Mapping[str, Any] = field(default_factory=dict)
    official_splits: bool = False
    """Published splits are kept as they are, even where they hold one video twice."""
    original_heights: Mapping[str, int] = field(default_factory=dict)
    """For a domain that has altered releases, the frame height of its original one."""
    failures: Sequence[Failure] = ()
    """Videos that were found unusable while collecting. They are not among the records."""
