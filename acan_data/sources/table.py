"""Reading a CSV as spreadsheets save it."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from acan_data.errors import AcanError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20


def read_rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and the named columns of each row that is not blank."""
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise AcanError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    start, delimiter, header = _find_header(path, lines, columns)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            line = start + reader.line_num
            if any(cells[len(header) :]):
                raise AcanError(
                    f"{path}, line {line}: more cells than the header. Quote cells that hold {delimiter!r}."
                )
            if any("\n" in cell for cell, name in zip(cells, header, strict=False) if name in columns):
                raise AcanError(f"{path}, line {line}: a cell spans several lines. Is a quote left open?")
            if any(cells) and [cell.lower() for cell in cells] != header:
                row = dict(zip(header, cells, strict=False))
                yield line, {column: row.get(column, "") for column in columns}
    except csv.Error as error:
        raise AcanError(f"{path}, line {start + reader.line_num}: {error}") from None


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the first line to name every column. It also shows the delimiter."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().lower() for cell in cells]
            if set(columns) <= set(header):
                if twice := [column for column in columns if header.count(column) > 1]:
                    raise AcanError(f"{path}, line {number}: the column {twice[0]!r} appears twice.")
                return number, delimiter, header
    raise AcanError(f"{path} needs a header with the columns {', '.join(columns)}.")
