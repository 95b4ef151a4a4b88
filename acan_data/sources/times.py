"""A row's segment, in seconds, clock time or frames."""

import re
from collections.abc import Mapping, Sequence

from acan_data.errors import AcanError
from acan_data.spans import WHOLE, Span

COLUMNS = ("start", "stop", "start_frame", "stop_frame")
_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,5}):(?=[0-5]?\d(?!\d)))?(\d{1,9}(?:[.,]\d*)?(?:[eE][-+]\d\d)?|\.\d+)(?: ?s)?"
)
_FRAME = re.compile(r"(\d{1,9})(?:[.,]00?)?")
_COMMA_OF_EITHER_KIND = re.compile(r"[1-9]\d?,\d{3}")
_EMPTY = ("", "na", "n/a", "nan", "null", "none")


def span_of(row: Mapping[str, str], where: str, columns: Sequence[str] = COLUMNS) -> Span:
    """Times win over frames, which a list may have counted at another rate than the video's."""
    given = {column: row[column] for column in columns if row[column].lower() not in _EMPTY}
    if not given:
        return WHOLE
    in_frames = not given.keys() & {"start", "stop"}
    read, (first, last) = (_frame, COLUMNS[2:]) if in_frames else (seconds, COLUMNS[:2])
    if empty := [column for column in (first, last) if column not in given]:
        raise AcanError(f"{where}: the {empty[0]} is empty. A segment needs both its ends, and a whole video neither.")
    start, stop = read(given[first], where), read(given[last], where)
    if stop <= start:
        raise AcanError(f"{where}: the segment stops at {given[last]}, which is not after its start.")
    return Span(start, stop, in_frames)


def seconds(text: str, where: str) -> float:
    if _COMMA_OF_EITHER_KIND.fullmatch(text):
        raise AcanError(
            f"{where}: {text} may be {text.replace(',', '.')} or {text.replace(',', '')}. Write one of those."
        )
    if (value := parsed(text)) is None:
        raise AcanError(f"{where}: {text!r} is not a time. Write seconds, as 75.5, or clock time, as 0:01:15.5.")
    return value


def is_in_milliseconds(plain_heading: str) -> bool:
    """As `start_ms` is, but not `begin_time_ss_msec`."""
    return bool(re.search(r"(?<!ss)_(ms|msecs?|millis|milliseconds)$", plain_heading))


def parsed(text: str) -> float | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    hours, minutes, rest = (float(part.replace(",", ".")) for part in match.groups("0"))
    return round(3600 * hours + 60 * minutes + rest, 6)


def _frame(text: str, where: str) -> float:
    if not (match := _FRAME.fullmatch(text)):
        raise AcanError(f"{where}: {text!r} is not a frame's number.")
    return int(match[1])
