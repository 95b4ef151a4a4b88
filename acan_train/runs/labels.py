"""The few target labels that `--labels` gives."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from acan_data.errors import AcanError, unknown
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import split_called
from acan_data.sources.table import read_table
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry


def labelled_by(table: Path, split: Split, classes: Sequence[str]) -> Split:
    """The clips to which the CSV's `name,label` rows give a class, in the split's order."""
    rows = read_table(table, ("name", "label"), ("digest", "split")).rows
    texts = read_labels([Cell(row["label"], table, where) for where, row in rows])
    label_of, clips_called = {_plain(name).casefold(): label for label, name in enumerate(classes)}, defaultdict(list)
    for entry in split.entries:
        clips_called[_plain(entry.name)].append(entry)
        clips_called[_plain(entry.full_name)].append(entry)
    by_digest = {entry.content: entry for entry in split.entries}
    given: dict[Entry, int] = {}
    for (where, row), text in zip(rows, texts, strict=True):
        label = label_of.get(_plain(row["label"]).casefold(), label_of.get(_plain(text).casefold()))
        if label is None and text:
            raise AcanError(f"{where}: {unknown('class', text, classes)}")
        if label is not None:
            clip = _clip_of(row, where, clips_called[_plain(row["name"])], by_digest, split)
            if given.setdefault(clip, label) != label:
                raise AcanError(f"{where}: {row['name']} has the label {classes[given[clip]]!r} further up.")
    if not given:
        raise AcanError(f"{table} labels no clip.")
    entries = [entry.model_copy(update={"label": given[entry]}) for entry in split.entries if entry in given]
    return replace(split, classes=list(classes), entries=entries)


def _clip_of(row: dict[str, str], where: str, named: list[Entry], by_digest: dict[str, Entry], split: Split) -> Entry:
    """Cameras reuse their names, so a row's split and digest, where it has them, must agree too."""
    name, digest, place = row["name"], _plain(row["digest"]).lower(), f"{split.domain}/{split.name}"
    if row["split"] and split_called(row["split"]) != split.name:
        raise AcanError(f"{where}: {name} is in the split {row['split']!r}. --labels takes only clips of {place}.")
    if digest:
        if digest not in by_digest or (named and by_digest[digest] not in named):
            raise AcanError(
                f"{where}: the label is for other footage than {name!r} of {place}, as its digest shows. If the "
                "dataset was built again from other videos, delete the row, or label the new clip."
            )
        return by_digest[digest]
    if len(named) != 1:
        raise AcanError(
            f"{where}: {len(named) or 'no'} clips of {place} are called {name!r}. "
            "A label needs the stored name of one training clip of the target"
            + (f", such as {named[0].full_name!r}." if named else ".")
        )
    return named[0]


def _plain(name: str) -> str:
    """Without the apostrophe that keeps a name from being a spreadsheet's formula."""
    return " ".join(normalize("NFC", name).split()).removeprefix("'")
