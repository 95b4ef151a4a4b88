"""What every source of videos hands to the builder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SPLITS = ("train", "validation", "test")
DOMAIN_PATTERN = r"[^\W_](?:[\w -]*\w)?"  # Safe as a folder, in a glob, and as a `datasets` config name.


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
