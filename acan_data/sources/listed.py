"""A video as a folder or a list names it, before anything is tidied or checked."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from acan_data.records import SPLITS
from acan_data.sources.discovery import is_video
from acan_data.spans import WHOLE, Span

_SPLIT_SPELLINGS = {split: split for split in SPLITS} | {"training": "train", "testing": "test"}
_SPLIT_SPELLINGS |= dict.fromkeys(("val", "valid", "validate", "dev"), "validation")
_KIND_OF_FILE = re.compile(r"(list|set|split|data|videos|clips)$")


class Listed(NamedTuple):
    where: str
    path: Path
    domain: str = ""
    split: str = ""
    label: str = ""
    span: Span = WHOLE
    rate: float | None = None
    was_numbered: bool = False
    """Its label was a number, and has been given a name."""


def split_called(name: str) -> str | None:
    return _SPLIT_SPELLINGS.get(name.strip().lower())


def split_named_in(path: Path, is_one_of_several: bool) -> str | None:
    """As in `trainlist01.txt`, `validationSet.csv` or `ucf101_val_split_1.txt`.

    A domain's only folder or video needs a name that says nothing else, since `test_run_monday` may mean anything.
    """
    words = [_KIND_OF_FILE.sub("", word) for word in re.findall("[a-z]+", path.absolute().stem.lower())]
    is_list = path.is_file() and not is_video(path)
    if not (is_one_of_several or is_list or all(split_called(word) for word in words if word)):
        return None
    named = set(map(split_called, words)) - {None}
    return named.pop() if len(named) == 1 else None


def tidy(name: str) -> str:
    """macOS spells accents apart from their letters, and spreadsheets leave odd spaces."""
    return " ".join(unicodedata.normalize("NFC", printable(name)).split())


def printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
