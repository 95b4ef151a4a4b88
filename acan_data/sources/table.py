"""Reading a CSV as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from acan_data.errors import AcanError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_END = "\ue000"  # A line of our own after the last, which an open quote swallows.


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and the named columns of each row that is not blank."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise AcanError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    start, delimiter, header = _find_header(path, lines, columns)
    reader = csv.reader([*lines[start:], "\n", _END], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for raw in reader:
            cells, where = [cell.strip() for cell in raw], f"{path}, line {line}"
            if cells == [_END]:
                return
            if any(
                _swallows_rows(cell, name in columns, delimiter)
                for cell, name in zip_longest(cells, header, fillvalue="")
            ):
                raise AcanError(f"{where}: a cell spans several lines. Is a quote left open?")
            if any(cells[len(header) :]):
                raise AcanError(f"{where}: more cells than the header. Quote cells that hold {delimiter!r}.")
            if any(cells) and [cell.lower() for cell in cells] != header:
                row = dict(zip(header, cells, strict=False))
                yield line, {column: row.get(column, "") for column in columns}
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
    closest: list[str] = []
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if set(columns) <= set(header):
                if twice := [column for column in columns if header.count(column) > 1]:
                    raise AcanError(f"{path}, line {number}: the column {twice[0]!r} appears twice.")
                return number, delimiter, header
            closest = max(closest, header, key=lambda names: len(set(names) & set(columns)))
    if closest:
        missing, found = [column for column in columns if column not in closest], filter(None, closest)
        raise AcanError(f"{path} needs a header with the column {' and '.join(missing)}. It has: {', '.join(found)}.")
    raise AcanError(f"{path} needs a header with the columns {', '.join(columns)}.")
