"""The few target labels that `--labels` gives: by a clip's name, or by the times of events in a recording."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from unicodedata import category

from acan_data.errors import AcanError
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import read_csv_list
from acan_data.sources.discovery import as_on_disk, is_video
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import split_called
from acan_data.sources.table import NoHeader, read_table
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry
from acan_data.store.provenance import cuts_found_in
from acan_train.events.notes import Note, Spelling, notes_in, overlap, refuse_overruns, tidied

log = logging.getLogger(__name__)

Labels = tuple[Path, Headings]
Columns = Mapping[str, str] | Sequence[str] | None
_Label = tuple[str, Entry, str]
"""Where its row is, the clip, and the class as it was typed."""


def labels_in(table: str | Path | None, column: Columns) -> Labels | None:
    if column and not table:
        raise AcanError("--column names the headings of the table that --labels gives, and there is none.")
    return (Path(table), Headings.parse(column)) if table else None


def labelled_by(table: Path, headings: Headings, split: Split, classes: Sequence[str]) -> Split:
    """The clips to which the table gives a class, in the split's order. New classes follow those of `classes`."""
    spelling, given = Spelling([*classes, *_declared_classes(table, classes)]), dict[Entry, str]()
    notes = _notes(table, headings)
    for where, clip, text in _by_time(table, notes, split) if notes else _by_name(table, headings, split, spelling):
        if like := spelling.nearly(text):
            raise AcanError(
                f"{where}: the class {text!r} is new, but is spelled almost like {like!r}. Correct it or, if it is "
                "meant, add a column new_class with yes in this row."
            )
        if any(category(character) == "Cc" for character in tidied(text)):
            raise AcanError(f"{where}: the label {text!r} holds a control character.")
        if given.setdefault(clip, name := spelling.added(text)) != name:
            raise AcanError(f"{where}: {clip.name} has the label {given[clip]!r} further up.")
    if not given:
        raise AcanError(f"{table} labels no clip.")
    classes = [*classes, *sorted(set(given.values()) - set(classes))]
    entries = [
        entry.model_copy(update={"label": classes.index(given[entry])}) for entry in split.entries if entry in given
    ]
    return replace(split, classes=classes, entries=entries)


def _declared_classes(table: Path, classes: Sequence[str]) -> list[str]:
    """The new ones that the column `new_class` vouches for. They are taken as they are written."""
    with suppress(NoHeader):
        rows, spelling = read_table(table, ("label", "new_class")).rows, Spelling(classes)
        labels = [row["label"] for _, row in rows if row["new_class"].lower() in ("yes", "true", "1") and row["label"]]
        return [spelling.added(label) for label in labels]
    return []


def _notes(table: Path, headings: Headings) -> list[Note]:
    """The table's events. It has none if it lists whole clips."""
    with suppress(NoHeader):
        if read_table(table, ("digest",)):
            return []
    listed = read_csv_list(table, headings, ("path", "label"))
    headings.refuse_unused()
    return notes_in(listed, table) if listed.columns.keys() & {"start", "start_frame"} else []


def _by_name(table: Path, headings: Headings, split: Split, spelling: Spelling) -> Iterator[_Label]:
    headings = Headings(
        headings.given | {"name": headings.given["path"]} if "path" in headings.given else headings.given
    )
    rows, clips_called = (
        read_table(table, ("name", "label"), ("digest", "split", "first_frame"), headings).rows,
        defaultdict(list),
    )
    for entry in split.entries:
        clips_called[tidied(entry.name)].append(entry)
        clips_called[tidied(entry.full_name)].append(entry)
    by_digest, place = {entry.content: entry for entry in split.entries}, f"{split.domain}/{split.name}"
    by_first_frame = defaultdict(list)
    for entry in split.entries:
        by_first_frame[entry.spot.first_frame if entry.spot else ""].append(entry)
    others = iter(read_labels([Cell(row["label"], table, at) for at, row in rows if not spelling.known(row["label"])]))
    for where, row in rows:
        if not (text := spelling.known(row["label"]) or next(others)):
            continue
        name, named = row["name"], clips_called[tidied(row["name"])]
        if row["split"] and split_called(row["split"]) != split.name:
            raise AcanError(f"{where}: {name} is in the split {row['split']!r}. --labels takes only clips of {place}.")
        digest = tidied(row["digest"]).lower()
        if digest not in by_digest and row["first_frame"] and len(by_first_frame[row["first_frame"]]) == 1:
            named = by_first_frame[row["first_frame"]]  # The same event, cut or cropped for another source.
        elif digest:
            if digest not in by_digest or (named and all(entry.content != digest for entry in named)):
                raise _other_footage(where, name, split)
            named = [entry for entry in named if entry.content == digest][:1] or [by_digest[digest]]
        elif file := _video_at(name, table):
            whole = [entry for entry in split.entries if not entry.recording]
            alike = [entry for entry in whole if tidied(entry.name) == tidied(file.name)]
            if not (named := _cut_from(file, alike or whole, split)[:1]):
                raise _other_footage(where, str(file), split)
        if len(named) != 1:
            raise AcanError(
                f"{where}: {len(named) or 'no'} clips of {place} are called {name!r}. "
                "A label needs the stored name of one training clip of the target"
                + (f", such as {named[0].full_name!r}." if named else ".")
            )
        yield where, named[0], text


def _by_time(table: Path, notes: list[Note], split: Split) -> Iterator[_Label]:
    """A row labels the clips that it mostly fills or, if it is too short for that, the one that has most of it."""
    by_path, claims = defaultdict(list), dict[Entry, tuple[float, str, str]]()
    for note in filter(lambda note: note.label, notes):
        by_path[note.path].append(note)
    for path, own in by_path.items():
        file = _video_at(path, table)
        windows = _windows_by_content(file, own, split) if file else _windows_by_name(own, split)
        for note in own:
            if not (seconds := {entry: shared for entry in windows if (shared := _shared_seconds(note, entry))}):
                if not _has_events(split):
                    raise AcanError(f"{note.where}: {path} has no footage at {note.span}.")
                log.warning(
                    "%s: acan found no event in %s at %s, so this label is not used.", note.where, path, note.span
                )
                continue
            most = max(seconds.values())
            for entry in (entry for entry in seconds if seconds[entry] >= min(most, entry.seconds / 2)):
                claims[entry] = max(claims.get(entry, (0, "", "")), (seconds[entry], note.where, note.label))
    return ((where, entry, label) for entry, (_, where, label) in claims.items())


def _windows_by_content(file: Path, notes: list[Note], split: Split) -> list[Entry]:
    refuse_overruns(file, notes)
    near = {note: [entry for entry in split.entries if _shared_seconds(note, entry)] for note in notes}
    windows = _cut_from(file, list({entry: None for entries in near.values() for entry in entries}), split)
    if _has_events(split):  # They are recognised by their first frames, and some may have been missed.
        if not windows and any(near.values()):
            raise _other_footage(notes[0].where, str(file), split)
        return windows
    found = {(entry.recording, entry.start) for entry in windows}
    for note, entries in near.items():
        # Two recordings may share a few windows in which nothing happens, so all those of one have to be found.
        places = {(entry.recording, entry.start) for entry in entries}
        if not {name for name, _ in places} - {name for name, _ in places - found}:
            raise _other_footage(note.where, f"{file} at {note.span}", split)
    return windows


def _windows_by_name(notes: list[Note], split: Split) -> list[Entry]:
    """For a recording that is not at hand."""
    note = notes[0]
    name = tidied(PureWindowsPath(note.path).name)
    windows = [e for e in split.entries if name in ((whole := tidied(e.recording or e.name)), whole.rpartition(".")[0])]
    if not windows:
        raise AcanError(f"{note.where}: {split.domain}/{split.name} has no recording called {name!r}.")
    files = {entry.spot.file for entry in windows if entry.spot}
    if len(files) > 1 or (not files and len({entry.start for entry in windows}) < len(windows)):
        raise AcanError(f"{note.where}: several recordings are called {name!r}. Give the path of the file itself.")
    for note in notes:
        note.refuse_if_past(
            max(entry.spot.file_seconds if entry.spot else entry.stop or entry.seconds for entry in windows)
        )
    return windows


def _has_events(split: Split) -> bool:
    return any(entry.spot for entry in split.entries)


def _shared_seconds(note: Note, entry: Entry) -> float:
    return overlap(note.span[:2], (entry.start, entry.stop or entry.seconds))


def _video_at(typed: str, table: Path) -> Path | None:
    """The file that a row's path names, counted from the table's folder or else from the current one."""
    paths = (as_on_disk(folder / Path(typed.replace("\\", "/")).expanduser()) for folder in (table.parent, Path()))
    return next((path for path in paths if is_video(path) and path.is_file()), None)


def _cut_from(file: Path, entries: list[Entry], split: Split) -> list[Entry]:
    found = cuts_found_in(file, {cut for entry in entries for cut in split.cuts_of(entry)})
    return [entry for entry in entries if found.issuperset(split.cuts_of(entry))]


def _other_footage(where: str, name: str, split: Split) -> AcanError:
    return AcanError(
        f"{where}: {name} is other footage than any clip of {split.domain}/{split.name}. "
        "Add that video to the dataset, or delete the row."
    )
