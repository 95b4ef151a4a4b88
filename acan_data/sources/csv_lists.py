"""Lists with a header: ours, a videofolder's `metadata.csv`, Kinetics' and EPIC-Kitchens'."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from acan_data.errors import AcanError, VideoError
from acan_data.sources import times
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.listed import Listed
from acan_data.sources.locating import Locator
from acan_data.sources.table import Table, read_table
from acan_data.spans import WHOLE
from acan_data.video.footage import decoding_explained
from acan_data.video.survey import survey

log = logging.getLogger(__name__)


def read_csv_list(path: Path, required: Sequence[str] = ("path",)) -> Table:
    optional = [column for column in ("domain", "split", "label", *times.COLUMNS) if column not in required]
    table = read_table(path, required, optional)
    unread = [name for name in table.header if name not in table.columns.values()]
    has = [column in table.columns for column in times.COLUMNS]
    like_times = [name for name in unread if name.startswith(("start", "stop", "end_"))]
    if not (all(has[:2]) or all(has[2:])) and (any(has) or len(like_times) > 1):
        raise AcanError(
            f"{path} seems to list segments, which need the columns start and stop, in seconds or clock time, or "
            f"start_frame and stop_frame. It has: {', '.join(table.header)}."
        )
    if "label" not in table.columns and any(unread):
        log.warning("%s has no label column, only %s.", path, ", ".join(filter(None, table.header)))
    return table


def listed_in(path: Path, table: Table, roots: Sequence[Path], look_nearby: bool) -> list[Listed]:
    with_split = {row["domain"].casefold() for _, row in table.rows if row["split"]}
    for where, row in table.rows:
        # An empty split among others may be a merged cell, and its video one for testing.
        needed = {"path": True, "domain": "domain" in table.columns, "split": row["domain"].casefold() in with_split}
        if empty := [column for column in needed if needed[column] and not row[column]]:
            raise AcanError(f"{where}: the {empty[0]} is empty.")
    locate = Locator(path, [row["path"] for _, row in table.rows], roots, look_nearby)
    cells = [Cell(row["label"], (row["domain"].casefold(), row["split"].lower()), where) for where, row in table.rows]
    listed = []
    for (where, row), label in zip(table.rows, read_labels(cells), strict=True):
        video = Listed(where, locate(row["path"], where), row["domain"], row["split"], label, times.span_of(row, where))
        listed.append(_downloaded(video, row["path"], locate) if table.columns["path"] == "youtube_id" else video)
    return listed


def _downloaded(video: Listed, youtube_id: str, locate: Locator) -> Listed:
    """Kinetics' times are in the YouTube video, but its downloads are mostly cut to them already."""
    start, stop, _ = video.span
    if (cut := locate(f"{youtube_id}_{start:06.0f}_{stop:06.0f}", video.where)).exists():
        return video._replace(path=cut, span=WHOLE)
    with suppress(VideoError), decoding_explained():
        if survey(video.path).seconds <= stop - start + 1:
            return video._replace(span=WHOLE)
    return video
