"""Keeping a recording's pieces in one split."""

import hashlib
from collections import defaultdict
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.records import Record
from acan_data.spans import WHOLE


def refuse_divided_recordings(records: list[Record]) -> None:
    """Pieces of one recording share its scene and its people, so a model would know its test clips."""
    if all(record.span == WHOLE for record in records):
        return
    recording_of = {path: _fingerprint(path) for path in {record.path for record in records}}
    by_split: dict[object, dict[str, str]] = defaultdict(dict)
    for record in records:
        by_split[recording_of[record.path]].setdefault(record.split, f"{record.origin} ({record.split})")
    if divided := [" and ".join(places.values()) for places in by_split.values() if len(places) > 1]:
        raise AcanError(listing("Keep all segments of a recording in one split, or scores will be wrong:", divided))


def _fingerprint(path: Path) -> object:
    """Enough to know a renamed copy, without reading hours of video."""
    if not path.is_file():
        return path.resolve()
    with path.open("rb") as file:
        return path.stat().st_size, hashlib.sha256(file.read(2**22)).digest()
