"""The few target labels that `--labels` gives: by a clip's name, or by the times of events in a recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from unicodedata import category, normalize

from acan_data.errors import AcanError
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import split_called
from acan_data.sources.table import NoHeader, read_table
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry
from acan_train.events.notes import overlap, read_notes


def labelled_by(table: Path, split: Split, classes: Sequence[str]) -> Split:
    """The clips to which the table gives a class, in the split's order. New classes follow those of `classes`."""
    spelling, given = {_plain(name).casefold(): name for name in classes}, dict[Entry, str]()
    for where, clip, text in _by_time(table, split) if _has_times(table) else _by_name(table, split, spelling):
        if (key := _plain(text).casefold()) not in spelling and (like := get_close_matches(key, spelling, 1, 0.75)):
            raise AcanError(
                f"{where}: the class {text!r} is new, but is spelled almost like {spelling[like[0]]!r}. "
                "Correct it, or give the new class a clearly different name."
            )
        if any(category(character) == "Cc" for character in _plain(text)):
            raise AcanError(f"{where}: the label {text!r} holds a control character.")
        if given.setdefault(clip, name := spelling.setdefault(key, _plain(text))) != name:
            raise AcanError(f"{where}: {clip.name} has the label {given[clip]!r} further up.")
    if not given:
        raise AcanError(f"{table} labels no clip.")
    classes = [*classes, *sorted(set(given.values()) - set(classes))]
    entries = [
        entry.model_copy(update={"label": classes.index(given[entry])}) for entry in split.entries if entry in given
    ]
    return replace(split, classes=classes, entries=entries)


def _has_times(table: Path) -> bool:
    with suppress(NoHeader):
        return "digest" not in read_table(table, ("path", "label", "start"), ("digest",)).columns
    return False


def _by_name(table: Path, split: Split, spelling: dict[str, str]) -> Iterator[tuple[str, Entry, str]]:
    rows, clips_called = read_table(table, ("name", "label"), ("digest", "split")).rows, defaultdict(list)
    for entry in split.entries:
        clips_called[_plain(entry.name)].append(entry)
        clips_called[_plain(entry.full_name)].append(entry)
    by_digest = {entry.content: entry for entry in split.entries}
    for (where, row), text in zip(
        rows, read_labels([Cell(row["label"], table, where) for where, row in rows]), strict=True
    ):
        if text := spelling.get(_plain(row["label"]).casefold(), text):
            yield where, _clip_of(row, where, clips_called[_plain(row["name"])], by_digest, split), text


def _by_time(table: Path, split: Split) -> Iterator[tuple[str, Entry, str]]:
    """An event labels the windows that it mostly fills or, if it is too short for that, the one that has most of it."""
    windows_of, claims = defaultdict(list), dict[Entry, tuple[float, str, str]]()
    for entry in split.entries:
        for name in {(whole := _plain(entry.recording or entry.name)), whole.rpartition(".")[0]}:
            windows_of[name].append(entry)
    for where, path, span, label in filter(lambda note: note.label, read_notes(table)):
        if not (windows := windows_of[name := _plain(PureWindowsPath(path).name)]):
            raise AcanError(f"{where}: {split.domain}/{split.name} has no recording called {name!r}.")
        if len({entry.start for entry in windows}) < len(windows):
            raise AcanError(f"{where}: several recordings are called {name!r}. Rename them, and build again.")
        seconds = {entry: overlap(span[:2], (entry.start, entry.stop or entry.seconds)) for entry in windows}
        if not (most := max(seconds.values())):
            raise AcanError(f"{where}: {name} has no footage at {span}.")
        for entry in (entry for entry in windows if seconds[entry] >= min(most, entry.seconds / 2)):
            claims[entry] = max(claims.get(entry, (0, "", "")), (seconds[entry], where, label))
    return ((where, entry, label) for entry, (_, where, label) in claims.items())


def _clip_of(row: dict[str, str], where: str, named: list[Entry], by_digest: dict[str, Entry], split: Split) -> Entry:
    """Cameras reuse their names, so a row's split and digest, where it has them, must agree too."""
    name, digest, place = row["name"], _plain(row["digest"]).lower(), f"{split.domain}/{split.name}"
    if row["split"] and split_called(row["split"]) != split.name:
        raise AcanError(f"{where}: {name} is in the split {row['split']!r}. --labels takes only clips of {place}.")
    if digest:
        if digest not in by_digest or (named and all(entry.content != digest for entry in named)):
            raise AcanError(
                f"{where}: the label is for other footage than {name!r} of {place}, as its digest shows. If the "
                "dataset was built again from other videos, delete the row, or label the new clip."
            )
        return next((entry for entry in named if entry.content == digest), by_digest[digest])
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
