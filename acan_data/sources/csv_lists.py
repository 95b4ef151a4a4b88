"""Lists with a header: ours, a videofolder's `metadata.csv`, Kinetics' and EPIC-Kitchens'."""

import logging
import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from acan_data.errors import AcanError, VideoError
from acan_data.sources import times
from acan_data.sources.columns import COLUMNS, Headings, flag_for, is_usual
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import Listed
from acan_data.sources.locating import Locator, names_a_video
from acan_data.sources.structures import value_in
from acan_data.sources.table import Table, read_table
from acan_data.sources.unread_times import refuse_unread_times
from acan_data.spans import WHOLE, Span
from acan_data.video.footage import decoding_explained
from acan_data.video.stills import frame_files
from acan_data.video.survey import survey

log = logging.getLogger(__name__)


def read_csv_list(path: Path, headings: Headings, required: Sequence[str] = ("path",)) -> Table:
    table = read_table(path, required, [column for column in COLUMNS if column not in required], headings)
    refuse_unread_times(path, table, headings)
    for column, name in table.columns.items():
        is_asked_for = headings.names(column, list(table.header))
        scale = 1000 if column in ("start", "stop") and times.is_in_milliseconds(name) else 1
        for where, row in table.rows:
            row[column] = value_in(row[column], column, table.header[name], is_asked_for, where)
            if scale > 1 and re.fullmatch(r"\d+(\.\d*)?", row[column]):
                row[column] = f"{float(row[column]) / scale:.6f}"
    _refuse_times_across_files(table)
    if "label" not in table.columns and table.others and headings.given.get("label") != "":
        others = ", ".join(table.header[name] for name in table.others)
        log.warning("%s has no label column, only %s. To use one, pass %s.", path, others, flag_for("label"))
    return table


def listed_in(path: Path, table: Table, roots: Sequence[Path], look_nearby: bool) -> list[Listed]:
    if not is_usual("path", table.columns["path"]) and names_a_video(
        path, heading := table.header[table.columns["path"]], roots, ""
    ):
        raise AcanError(f"{path} has no header: {heading} is its first video. Leave out --column, or add a header.")
    with_split = {row["domain"].casefold() for _, row in table.rows if row["split"]}
    for where, row in table.rows:
        # An empty split among others may be a merged cell, and its video one for testing.
        needed = {"path": True, "domain": "domain" in table.columns, "split": row["domain"].casefold() in with_split}
        if empty := [column for column in needed if needed[column] and not row[column]]:
            raise AcanError(f"{where}: the {empty[0]} is empty.")
    locate = Locator(path, [row["path"] for _, row in table.rows], roots, look_nearby)
    cells = [Cell(row["label"], (row["domain"].casefold(), row["split"].lower()), where) for where, row in table.rows]
    listed, frame_numbers = [], cache(lambda folder: list(frame_files(folder).values()))
    for (where, row), label in zip(table.rows, read_labels(cells), strict=True):
        video = Listed(where, locate(row["path"], where), row["domain"], row["split"], label, times.span_of(row, where))
        if table.columns["path"] == "youtube_id":
            video = _downloaded(video, row["path"], locate)
        elif video.span != WHOLE and not video.span.in_frames and video.path.is_dir():
            video = _by_frames(video, times.span_of(row, where, times.COLUMNS[2:]), frame_numbers(video.path))
        listed.append(video)
    return listed


def _by_frames(video: Listed, frames: Span, numbers: list[int]) -> Listed:
    """A folder has no clock. A list with times and frames gives its rate, and the numbers in its files' names."""
    if frames == WHOLE:
        return video
    start, stop = (bisect_left(numbers, end) + max(end - max(numbers[-1:], default=0) - 1, 0) for end in frames[:2])
    return video._replace(span=Span(start, stop, in_frames=True), rate=stop / video.span.stop)


def _refuse_times_across_files(table: Table) -> None:
    """BORIS plays an observation's files one after another, on one clock."""
    if "start" not in table.columns or "observation_id" not in table.others:
        return
    lengths = next((cells for name, cells in table.others.items() if name.startswith("media_duration")), None)
    files: dict[str, str] = {}
    for number, ((where, row), observation) in enumerate(zip(table.rows, table.others["observation_id"], strict=True)):
        if files.setdefault(observation, row["path"]) != row["path"] or (lengths and ";" in lengths[number]):
            raise AcanError(
                f"{where}: the observation {observation!r} has several files, and its times run on across them. "
                "Make an observation for each file, or count each row's times from the start of its own file and "
                "delete the column of observations."
            )


def _downloaded(video: Listed, youtube_id: str, locate: Locator) -> Listed:
    """Kinetics' times are in the YouTube video, but its downloads are mostly cut to them already."""
    start, stop, _ = video.span
    if (cut := locate(f"{youtube_id}_{start:06.0f}_{stop:06.0f}", video.where)).exists():
        return video._replace(path=cut, span=WHOLE)
    with suppress(VideoError), decoding_explained():
        if survey(video.path).seconds <= stop - start + 1:
            return video._replace(span=WHOLE)
    return video
