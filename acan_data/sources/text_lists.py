"""Lists without a header, as mmaction2, TSN, TA3N, UCF101 and ACAN's author write them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources.discovery import VIDEO_SUFFIXES
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import Listed
from acan_data.sources.locating import Locator, names_a_video
from acan_data.sources.table import RECORD_SUFFIXES, read_lines
from acan_data.spans import Span
from acan_data.video.stills import frame_files

_GAP, _NUMBER = r"[\s,;]+", r"-?\d{1,9}(?:\.0+)?"
_VIDEO = rf".+?(?:{'|'.join(map(re.escape, sorted(VIDEO_SUFFIXES)))})"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"\d+\t(?P<rest>\d+)\t(?P<path>.*\D.*)",
        rf'"(?P<path>[^"]+)"(?:{_GAP}(?P<rest>.*))?',
        rf"(?P<path>{_VIDEO})(?:{_GAP}(?P<rest>.*))?",
        r"(?P<path>[^,;\t]+?)\s*[,;\t]\s*(?P<rest>[^,;\t]*[^\d\s.,;-][^,;\t]*)",
        rf"(?P<path>.+?)(?:{_GAP}(?P<rest>{_NUMBER}(?:{_GAP}{_NUMBER})*))?",
    )
]
_RANGE_AND_NAME = re.compile(rf"([^.]+?){_GAP}(\d{{1,9}}){_GAP}(\d{{1,9}}){_GAP}([^\d\s,;-][^.,;]*)")
_LONGEST_LINE = 4096
_HMDB51_SPLIT_FILE = re.compile(r"(?P<class>[a-z_]+)_test_split[123]\.txt")
_LABEL_AND_VOTES = re.compile(r"(?P<label>[^,]+),(?P<for>\d{1,2}),(?P<against>\d{1,2})")
_TIME = r"\d[\d.:]*"
_NUMBERS_AMONG_WORDS = re.compile(rf"[,;\t]\s*{_TIME}\s*($|[,;\t])|^{_TIME}\s*[,;\t]|(^|\s){_TIME}\s+{_TIME}($|\s)")

Row = tuple[str, str, list[str]]
"""Where it is, the video's name, and the fields after that."""


def lines_of(path: Path) -> list[tuple[str, str]]:
    """Where each line that is not blank or a comment is, and its text."""
    lines = [(f"{path}, line {n}", line.strip().rstrip(",; \t")) for n, line in enumerate(read_lines(path), start=1)]
    if long := [where for where, line in lines if len(line) > _LONGEST_LINE]:
        raise AcanError(f"{long[0]} is longer than {_LONGEST_LINE} characters, so this is no list.")
    return [(where, line) for where, line in lines if line and not line.startswith("# ")]


def is_text_list(path: Path, roots: Sequence[Path]) -> bool:
    """Rather than a table whose header lacks a column."""
    if path.suffix.lower() in RECORD_SUFFIXES or not (lines := lines_of(path)):
        return False
    if any(line.startswith("# CSV_HEADER") for line in read_lines(path)[:20]):  # VIA puts its header in a comment.
        return False
    where, first = lines[0]
    if path.suffix.lower() not in (".csv", ".tsv") or _FORMS[2].match(first) or "/" in first:
        return True
    name, fields = parse_line(first)
    return any(re.fullmatch(_NUMBER, field) for field in fields) or names_a_video(path, name, roots, where)


def listed_in_text(path: Path, roots: Sequence[Path]) -> list[Listed]:
    """A line is `path`, `path label`, `path frames label`, `folder first last label`, or `number label path`."""
    lines = lines_of(path)
    rows = [(where, *parse_line(line)) for where, line in lines]
    if named := _HMDB51_SPLIT_FILE.fullmatch(path.name):
        return _of_hmdb51(path, named["class"], rows, roots)
    rows, locate = _without_votes(rows), Locator(path, [name for _, name, _ in rows], roots, look_nearby=True)
    if rows and all(len(fields) == 3 and locate(name, where).is_dir() for where, name, fields in rows):
        return _frame_ranges(path, rows, locate)
    for (where, _, fields), (_, line) in zip(rows, lines, strict=True):
        if fields and (_NUMBERS_AMONG_WORDS.search(fields[-1]) or _is_several_cells(fields[-1], line)):
            raise AcanError(
                f"{where}: {fields[-1]!r} may be a label, or several columns. Give the list a header, such as "
                "path,label,start,stop."
            )
    has_frame_counts = all(len(fields) == 2 for *_, fields in rows)
    if several := [where for where, _, fields in rows if len(fields) > 1 + has_frame_counts]:
        raise AcanError(
            f"{several[0]}: a video takes one label, as `path label` or `path frames label` on every line. "
            "`folder first last label` is for folders of frames, all of which have to exist."
        )
    labels = read_labels([Cell(fields[-1] if fields else "", path, where) for where, _, fields in rows])
    return [
        Listed(where, locate(name, where), label=label) for (where, name, _), label in zip(rows, labels, strict=True)
    ]


def _is_several_cells(label: str, line: str) -> bool:
    """Whether the delimiter that comes before a label, which is not in quotes, is also within it."""
    return any(delimiter in label and line.endswith(delimiter + label) for delimiter in ",;\t")


def _frame_ranges(path: Path, rows: list[Row], locate: Locator) -> list[Listed]:
    """The first and the last frame both belong to a segment. They go by the numbers in the files' names."""
    labels, listed = read_labels([Cell(fields[2], path, where) for where, _, fields in rows]), []
    numbers_in = cache(lambda folder: list(frame_files(folder).values()))
    for (where, name, fields), label in zip(rows, labels, strict=True):
        first, last, numbers = int(float(fields[0])), int(float(fields[1])), numbers_in(folder := locate(name, where))
        if not (numbers and numbers[0] - 1 <= first <= last <= numbers[-1]):
            held = f"the frames {numbers[0]} to {numbers[-1]}" if numbers else "no numbered frames"
            raise AcanError(f"{where}: {first} to {last} is not a range of frames in {folder}, which has {held}.")
        span = Span(bisect_left(numbers, first), bisect_right(numbers, last), in_frames=True)
        listed.append(Listed(where, folder, label=label, span=span))
    return listed


def _of_hmdb51(path: Path, class_name: str, rows: list[Row], roots: Sequence[Path]) -> list[Listed]:
    """It has a file for each class, in which a number says which split a video is in."""
    if odd := [where for where, _, fields in rows if fields not in (["0"], ["1"], ["2"])]:
        raise AcanError(f"{odd[0]}: in HMDB51's split files, a video's name is followed by 0, 1 or 2.")
    within = [root / class_name if (root / class_name).is_dir() else root for root in roots]
    locate = Locator(path, [name for _, name, _ in rows], within, look_nearby=True)
    return [
        Listed(where, locate(name, where), split="train" if tag == "1" else "test", label=class_name)
        for where, name, (tag,) in rows
        if tag != "0"
    ]


def _without_votes(rows: list[Row]) -> list[Row]:
    """Moments in Time follows a label with how many people agreed and disagreed. Unlike a segment's ends, they fall."""
    voted = [match for _, _, fields in rows if (match := _LABEL_AND_VOTES.fullmatch("".join(fields[:1])))]
    if len(voted) < len(rows) or 2 * sum(int(match["against"]) < int(match["for"]) for match in voted) <= len(rows):
        return rows
    return [(where, name, [match["label"]]) for (where, name, _), match in zip(rows, voted, strict=True)]


def parse_line(line: str) -> tuple[str, list[str]]:
    if ranged := _RANGE_AND_NAME.fullmatch(line):
        return ranged[1].strip('"'), [ranged[2], ranged[3], ranged[4].strip('"')]
    match = next(filter(None, (form.fullmatch(line) for form in _FORMS)))
    fields = re.split(_GAP, rest := (match["rest"] or "").strip('"'))
    return match["path"], fields if all(re.fullmatch(_NUMBER, field) for field in fields) else [rest] * bool(rest)
