"""What every source of videos hands to the builder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SPLITS = ("train", "validation", "test")
DOMAIN_PATTERN = r"[^\W_](?:[\w -]*\w)?"  # Safe as a folder, in a glob, and as a `datasets` config name.
MAX_SHORT_SIDE = 576
"""Standard-definition video is stored as it is. Larger video costs disk and decoding time that no encoder repays."""


@dataclass(frozen=True)
class Record:
    path: Path
    name: str
    domain: str
    split: str
    class_name: str | None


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
