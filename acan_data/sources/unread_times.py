"""Refusing a list whose times would be ignored, and so give a whole recording one segment's label."""

import re
from itertools import pairwise
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources import times
from acan_data.sources.columns import Headings, flag_for
from acan_data.sources.table import Table

_STARTS = re.compile(r"(^|_)(start|begin|onset|from$|from_|in$|in_?(point|time)|t_?0$|t_?1$|first_frame)")
_STOPS = re.compile(r"(^|_)(stop|end|offset|finish|to$|to_|out$|out_?(point|time)|t_?1$|t_?2$|last_frame)")
_MOMENTS = re.compile(r"(^|_)(time|timestamp|timecode|segment|interval|temporal|span|range|onset)s?($|_)")
_WHOLE_CLIP = re.compile(r"duration|length|fps|rate|size|score|conf|prob|total|(^|_)(id|lat|lon|x|y)$")
_PAIR = re.compile(r"[\[(]?\s*\d[\d:.]*\s*(?:-|,|\u2013|-->)\s*\d[\d:.]*\s*[\])]?")
_ROWS_LOOKED_AT = 200


def refuse_unread_times(path: Path, table: Table, headings: Headings) -> None:
    has = [column in table.columns for column in times.COLUMNS]
    if all(has[:2]) or all(has[2:]) or (headings.given.get("start") == "" and not any(has)):
        return
    others = {name: cells[:_ROWS_LOOKED_AT] for name, cells in table.others.items() if not _WHOLE_CLIP.search(name)}
    start, stop = _by_heading(others) or _by_cells(others) or (None, None)
    if start or any(has):
        names = table.columns.get("start", start), table.columns.get("stop", stop)
        shown = [table.header[name] if name else "HEADING" for name in names]
        raise AcanError(
            f"{path} seems to list segments, which need the columns start and stop, in seconds or clock time, or "
            f"start_frame and stop_frame. It has: {', '.join(filter(None, table.header.values()))}. Say which they "
            f"are, as in {flag_for('start', shown[0])} {flag_for('stop', shown[1])}. If each row is a whole video, "
            "pass --column start= --column stop= instead."
        )


def _by_heading(columns: dict[str, list[str]]) -> tuple[str, str] | None:
    starts, stops = (list(filter(words.search, columns)) for words in (_STARTS, _STOPS))
    return next(((start, stop) for start in starts for stop in stops if start != stop), None)


def _by_cells(columns: dict[str, list[str]]) -> tuple[str, str | None] | None:
    """Two neighbours of times in rising order, in any language, or one that is called a time and holds one."""
    filled = {name: list(filter(None, cells)) for name, cells in columns.items() if any(cells)}
    clocks = {name: values for name, cells in filled.items() if None not in (values := [*map(times.parsed, cells)])}
    for first, second in pairwise(clocks):
        rises = all((start or 0) < (stop or 0) for start, stop in zip(clocks[first], clocks[second], strict=False))
        if rises and not all(map(str.isdecimal, filled[first] + filled[second])):
            return first, second
    for name in filter(_MOMENTS.search, filled):
        if name in clocks or all(map(_PAIR.fullmatch, filled[name])):
            return name, None if name in clocks else name
    return None
