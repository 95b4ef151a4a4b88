"""People's own videos: a `<domain>/<split>/<class>/<video>` tree, or a CSV that lists them."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.records import DOMAIN_PATTERN, SPLITS, Collection, Record
from acan_data.sources.discovery import as_on_disk, videos_under
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.table import read_rows

log = logging.getLogger(__name__)

_SPLIT_SPELLINGS = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_LAYOUT = "<domain>/<split>/<class>/<video>, or <domain>/<split>/<video> without labels"


def custom_collection(source: Path) -> Collection:
    if not source.exists():
        raise AcanError(f"{source} does not exist.")
    records = list(_from_folder(source) if source.is_dir() else _from_csv(source))
    if not records:
        raise AcanError(f"{source} holds no videos. A folder is laid out as {_LAYOUT}.")
    domains = _spellings(record.domain for record in records)
    classes = _spellings(record.class_name for record in records if record.class_name)
    if not classes:
        log.warning(f"No video in {source} has a label, so this dataset serves `acan adapt` but not `acan train`.")
    records = [
        replace(record, domain=domains[record.domain], class_name=classes.get(record.class_name or ""))
        for record in records
    ]
    return Collection(records, sorted(set(classes.values()), key=str.casefold))


def _from_folder(root: Path) -> Iterator[Record]:
    folders = {path: path.relative_to(root).parts[:-1] for path in videos_under(root)}
    if misplaced := [path for path in folders if len(folders[path]) not in (2, 3)]:
        raise AcanError(listing(f"{len(misplaced)} videos are not laid out as {_LAYOUT}:", misplaced[:20]))
    return (_record(str(path), path, *folders[path]) for path in folders)


def _from_csv(table: Path) -> Iterator[Record]:
    first_line: dict[tuple[Path, str], int] = {}
    records, cells = [], []
    for line, row in read_rows(table, ("path", "domain", "split", "label")):
        where = f"{table}, line {line}"
        if empty := [column for column in ("path", "domain", "split") if not row[column]]:
            raise AcanError(f"{where}: the {empty[0]} is empty.")
        path = as_on_disk(table.parent / row["path"].replace("\\", "/"))
        if (earlier := first_line.setdefault((path, row["domain"].casefold()), line)) != line:
            raise AcanError(f"{where}: {row['path']} is the same video as on line {earlier}. List it once.")
        records.append(record := _record(where, path, row["domain"], row["split"], row["label"]))
        cells.append(Cell(record.class_name or "", (record.domain.casefold(), record.split), where))
    return (
        replace(record, class_name=label or None) for record, label in zip(records, read_labels(cells), strict=True)
    )


def _record(where: str, path: Path, domain: str, split: str, label: str = "") -> Record:
    domain, split = _tidy(domain), _tidy(split).lower()
    split = _SPLIT_SPELLINGS.get(split, split)
    if split not in SPLITS:
        raise AcanError(f"{where}: {split!r} is not a split ({', '.join(SPLITS)}). The layout is {_LAYOUT}.")
    if not re.fullmatch(DOMAIN_PATTERN, domain):
        raise AcanError(f"{where}: the domain {domain!r} may hold only letters, digits, spaces, '-' and '_'.")
    if any(unicodedata.category(character) == "Cc" for character in _tidy(label)):
        raise AcanError(f"{where}: the label {label!r} holds a control character.")
    return Record(path, _printable(path.name), domain, split, _tidy(label) or None)


def _tidy(name: str) -> str:
    """macOS spells accents apart from their letters, and spreadsheets leave odd spaces."""
    return " ".join(unicodedata.normalize("NFC", _printable(name)).split())


def _printable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """One spelling for names that differ only by letter case, preferring lower case."""
    ordered = sorted(set(names))
    chosen = {name.casefold(): name for name in ordered}
    return {name: chosen[name.casefold()] for name in ordered}
