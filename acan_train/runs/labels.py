"""The few target labels that `--labels` gives."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from acan_data.errors import AcanError, unknown
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.table import read_table
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry


def labelled_by(table: Path, split: Split, classes: Sequence[str]) -> Split:
    """The clips to which the CSV's `name,label` rows give a class, in the split's order."""
    rows = read_table(table, ("name", "label")).rows
    texts = read_labels([Cell(row["label"], table, where) for where, row in rows])
    label_of, clips_called = {_plain(name).casefold(): label for label, name in enumerate(classes)}, defaultdict(list)
    for entry in split.entries:
        clips_called[_plain(entry.name)].append(entry)
        clips_called[_plain(entry.full_name)].append(entry)
    given: dict[Entry, int] = {}
    for (where, row), text in zip(rows, texts, strict=True):
        label = label_of.get(_plain(row["label"]).casefold(), label_of.get(_plain(text).casefold()))
        if label is None and text:
            raise AcanError(f"{where}: {unknown('class', text, classes)}")
        if label is not None:
            clips = clips_called[_plain(row["name"])]
            if len(clips) != 1:
                raise AcanError(
                    f"{where}: {len(clips) or 'no'} clips of {split.domain}/{split.name} are called {row['name']!r}. "
                    "A label needs the stored name of one training clip of the target"
                    + (f", such as {clips[0].full_name!r}." if clips else ".")
                )
            if given.setdefault(clips[0], label) != label:
                raise AcanError(f"{where}: {row['name']} has the label {classes[given[clips[0]]]!r} further up.")
    if not given:
        raise AcanError(f"{table} labels no clip.")
    entries = [entry.model_copy(update={"label": given[entry]}) for entry in split.entries if entry in given]
    return replace(split, classes=list(classes), entries=entries)


def _plain(name: str) -> str:
    """Without the apostrophe that keeps a name from being a spreadsheet's formula."""
    return " ".join(normalize("NFC", name).split()).removeprefix("'")
