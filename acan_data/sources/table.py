"""Reading a CSV as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from acan_data.errors import AcanError
from acan_data.sources.columns import places_of, plain

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_END = "\ue000"  # A line of our own after the last, which an open quote swallows.


class NoHeader(AcanError):
    pass


class Table(NamedTuple):
    header: list[str]
    columns: dict[str, str]
    """Those of ours that it has, each with its name in the header."""
    rows: list[tuple[str, dict[str, str]]]
    """Where each row that is not blank is, and its cells. A column that the table lacks is empty."""


def read_lines(path: Path) -> list[str]:
    try:
        return io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise AcanError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    lines = read_lines(path)
    start, delimiter, header = _find_header(path, lines, required)
    places = {column: found for column in (*required, *optional) if (found := places_of(column, header))}
    for column, found in places.items():
        if len(found) > 1:
            names = " and ".join(header[place] for place in found)
            raise AcanError(f"{path}, line {start}: the column {column!r} appears twice, as {names}. Rename one.")
    columns, rows = {column: header[place] for column, (place,) in places.items()}, []
    blank = dict.fromkeys((*required, *optional), "")
    for where, cells in _rows(path, lines, start, delimiter, header, set(columns.values())):
        row = dict(zip(header, cells, strict=False))
        rows.append((where, blank | {column: row.get(name, "") for column, name in columns.items()}))
    return Table(header, columns, rows)


def _rows(
    path: Path, lines: list[str], start: int, delimiter: str, header: list[str], read: set[str]
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader([*lines[start:], "\n", _END], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for raw in reader:
            cells, where = [cell.strip() for cell in raw], f"{path}, line {line}"
            if cells == [_END]:
                return
            named = zip_longest(cells, header, fillvalue="")
            if any(_swallows_rows(cell, name in read, delimiter) for cell, name in named):
                raise AcanError(f"{where}: a cell spans several lines. Is a quote left open?")
            if any(cells[len(header) :]):
                raise AcanError(f"{where}: more cells than the header. Quote cells that hold {delimiter!r}.")
            if any(cells) and list(map(plain, cells)) != header:
                yield where, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise AcanError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def _swallows_rows(cell: str, is_read: bool, delimiter: str) -> bool:
    """A note may span lines. It may not run to the file's end, or hold a line that lists a file as a row does."""
    later = cell.split("\n")[1:]
    names_a_file = re.compile(rf"""\w\.\w*[a-z]\w*[\s"]*({re.escape(delimiter)}|$)|\.26[45]\b""", re.IGNORECASE)
    like_rows = (line.count(delimiter) > 1 and names_a_file.search(line) for line in later)
    return bool(later) and (is_read or later[-1] == _END or any(like_rows))


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the first line to name every column. It also shows the delimiter."""
    closest, fewest = list[str](), list(columns)
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            header = list(map(plain, next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])))
            if not (missing := [column for column in columns if not places_of(column, header)]):
                return number, delimiter, header
            if len(missing) < len(fewest) or not any(closest):
                closest, fewest = header, missing
    found = f" It has: {', '.join(filter(None, closest))}." if any(closest) else ""
    raise NoHeader(f"{path} needs a header with the column {' and '.join(fewest)}.{found}")
