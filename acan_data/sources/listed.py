"""A video as a folder or a list names it, before anything is tidied or checked."""

import re
from pathlib import Path
from typing import NamedTuple

from acan_data.records import SPLITS
from acan_data.spans import WHOLE, Span

_SPLIT_SPELLINGS = {split: split for split in SPLITS} | {"training": "train", "testing": "test"}
_SPLIT_SPELLINGS |= dict.fromkeys(("val", "valid", "validate", "dev"), "validation")


class Listed(NamedTuple):
    where: str
    path: Path
    domain: str = ""
    split: str = ""
    label: str = ""
    span: Span = WHOLE


def split_called(name: str) -> str | None:
    return _SPLIT_SPELLINGS.get(name.strip().lower())


def split_named_in(path: Path) -> str | None:
    """As in `trainlist01.txt` or `ucf101_val_split_1.txt`."""
    named = {split_called(word.removesuffix("list")) for word in re.findall("[a-z]+", path.stem.lower())} - {None}
    return named.pop() if len(named) == 1 else None
