"""Reading a table: a CSV as spreadsheets save it, or the JSON lines or Parquet of a Hugging Face videofolder."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from acan_data.errors import AcanError
from acan_data.sources.columns import COLUMNS, Headings, flag_for, plain

RECORD_SUFFIXES = (".jsonl", ".parquet")
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 20
_END = "\ue000"  # A line of our own after the last, which an open quote swallows.


class NoHeader(AcanError):
    pass


class Table(NamedTuple):
    header: dict[str, str]
    """Each heading in its plain form, and as it is written."""
    columns: dict[str, str]
    """Those of ours that it has, each with its name in the header."""
    rows: list[tuple[str, dict[str, str]]]
    """Where each row that is not blank is, and its cells. A column that the table lacks is empty."""
    others: dict[str, list[str]]
    """The cells of every further column, by its plain heading."""


def read_lines(path: Path) -> list[str]:
    try:
        return io.StringIO(path.read_text(encoding="utf-8-sig")).readlines()
    except UnicodeDecodeError:
        raise AcanError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), headings: Headings | None = None
) -> Table:
    headings = headings or Headings()
    lines = _records_as_csv(path) if path.suffix.lower() in RECORD_SUFFIXES else read_lines(path)
    start, delimiter, written = _find_header(path, lines, required, headings)
    header = list(map(plain, written))
    places = {column: found for column in (*required, *optional) if (found := headings.places_of(column, header))}
    for column, found in places.items():
        if len(found) > 1:
            names, is_ours = " and ".join(header[place] for place in found), column in COLUMNS and "path" in required
            advice = f"Say which, as in {flag_for(column, written[found[-1]])}" if is_ours else "Rename one"
            raise AcanError(f"{path}, line {start}: the column {column!r} appears twice, as {names}. {advice}.")
    columns, rows = {column: header[place] for column, (place,) in places.items()}, []
    blank = dict.fromkeys((*required, *optional), "")
    others: dict[str, list[str]] = {name: [] for name in header if name and name not in columns.values()}
    for where, cells in _rows(path, lines, start, delimiter, header, set(columns.values())):
        row = dict(zip(header, cells, strict=False))
        rows.append((where, blank | {column: row.get(name, "") for column, name in columns.items()}))
        for name, column_cells in others.items():
            column_cells.append(row.get(name, ""))
    return Table(dict(zip(header, written, strict=True)), columns, rows, others)


def _records_as_csv(path: Path) -> list[str]:
    """A value that is no text is written as JSON, as a spreadsheet's cell would hold it."""
    records = _parquet_records(path) if path.suffix.lower() == ".parquet" else list(_json_records(path))

    def cell(value: Any) -> str:
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value, default=str)
        return text.replace("\n", " ")

    header = list(dict.fromkeys(key for record in records for key in record))
    csv.writer(text := io.StringIO()).writerows([header, *([cell(row.get(key)) for key in header] for row in records)])
    return io.StringIO(text.getvalue()).readlines()


def _parquet_records(path: Path) -> list[dict[str, Any]]:
    from pyarrow import ArrowInvalid, parquet

    try:
        return parquet.read_table(path).to_pylist()
    except ArrowInvalid as error:
        raise AcanError(f"{path} is not a Parquet table: {error}") from None


def _json_records(path: Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(read_lines(path), start=1):
        try:
            yield from [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError):
            raise AcanError(
                f'{path}, line {number} is not one JSON object, such as {{"file_name": "a.mp4"}}.'
            ) from None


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


def _find_header(
    path: Path, lines: list[str], columns: Sequence[str], headings: Headings
) -> tuple[int, str, list[str]]:
    """The header is the first line to name every column. It also shows the delimiter."""
    closest, fewest = list[str](), list(columns)
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for delimiter in _DELIMITERS:
            written = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            header = list(map(plain, written))
            if not (missing := [column for column in columns if not headings.places_of(column, header)]):
                return number, delimiter, [heading.strip() for heading in written]
            if (len(missing), -len(header)) < (len(fewest), -len(closest)) or not any(closest):
                closest, fewest = header, missing
    found = f" It has: {', '.join(filter(None, closest))}." if any(closest) else ""
    advice = f" To use one of those, pass {flag_for(fewest[0])}." if found and "path" in columns else ""
    raise NoHeader(f"{path} needs a header with the column {' and '.join(fewest)}.{found}{advice}")
