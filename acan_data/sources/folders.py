"""One domain's folder: `[<split>/][<class>/]<video>`, a recorder's tree of dates, or a Hugging Face videofolder."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.records import SPLITS
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import listed_in, read_csv_list
from acan_data.sources.discovery import footage_under, report_left_out
from acan_data.sources.listed import Listed, split_called
from acan_data.sources.table import RECORD_SUFFIXES, NoHeader

log = logging.getLogger(__name__)

LAYOUT = "<domain>/<split>/<class>/<video>, where the split and the class may be left out"
_TABLES = [f"metadata{suffix}" for suffix in (".csv", *RECORD_SUFFIXES)]
_YEAR, _MONTH, _DAY, _MARK = r"(?:19|20)\d\d", r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])", r"[-_./ YM年月]"
_DATE = re.compile(
    rf"(?<!\d)(?:{_YEAR}{_MARK}{_MONTH}(?!\d)|{_YEAR}(?:0[1-9]|1[0-2])(?:[0-3]\d|(?!\d))"
    rf"|{_DAY}{_MARK}{_DAY}{_MARK}{_YEAR}(?!\d)|\d\d-\d\d-\d\d(?!\d))"
)


def listed_under(folder: Path, headings: Headings) -> list[Listed]:
    footage, others = footage_under(folder)
    tables = [path for path in others if path.name.lower() in _TABLES]
    report_left_out([path for path in others if path not in tables])
    described = [_with_split(video, folder) for table in tables for video in _described_by(table, headings)]
    known = {video.path for video in described}
    # In a videofolder the table alone gives labels, so a folder's name there is no class.
    governed = [table.parent for table in tables if any(path.is_relative_to(table.parent) for path in known)]
    rest = [path for path in footage if path not in known]
    unlisted = dict.fromkeys(path for path in rest if any(map(path.is_relative_to, governed)))
    by_name = _by_folders([path for path in rest if path not in unlisted], folder)
    return [*described, *(_with_split(Listed(str(path), path), folder) for path in unlisted), *by_name]


def _described_by(path: Path, headings: Headings) -> list[Listed]:
    """Nothing, for a table of captions or the like."""
    try:
        table = read_csv_list(path, headings)
    except NoHeader:
        return []
    is_about_classes = table.columns.keys() - {"path", "domain", "split"}
    return listed_in(path, table, (), look_nearby=False) if is_about_classes else []


def _with_split(video: Listed, folder: Path) -> Listed:
    parts = video.path.relative_to(folder).parts[:-1] if video.path.is_relative_to(folder) else ()
    return video._replace(split=video.split or next(filter(None, map(split_called, parts)), ""))


def _by_folders(videos: Sequence[Path], folder: Path) -> list[Listed]:
    levels = {path: path.relative_to(folder).parts[:-1] for path in videos}
    tops = {parts[:1] for parts in levels.values()}
    splits = {top for top in tops if top and split_called(top[0])}
    if splits and (strays := sorted(tops - splits)):
        raise AcanError(
            f"{folder} has the split folder {min(splits)[0]!r}, but {''.join(strays[0]) or 'a video'!r} beside it is "
            f"not a split ({', '.join(SPLITS)}). If they are classes, put them all in a folder called train."
        )
    by_split: dict[str, dict[Path, tuple[str, ...]]] = defaultdict(dict)
    for path, parts in levels.items():
        by_split[parts[0] if splits else ""][path] = parts[bool(splits) :]
    return [
        Listed(str(path), path, split=split, label=label)
        for split, below in by_split.items()
        for path, label in _labels(below, folder / split).items()
    ]


def _labels(levels: dict[Path, tuple[str, ...]], folder: Path) -> dict[Path, str]:
    """From the folders that lie between each video and `folder`."""
    if dated := [path for path, parts in levels.items() if _is_dated(parts, folder)]:
        if 2 * len(dated) < sum(map(bool, levels.values())):
            raise AcanError(f"{folder} has class folders, but {dated[0].parent} looks like a date. Rename or move it.")
        log.info("The folders in %s are dates, so its videos are unlabelled.", folder)
        return dict.fromkeys(levels, "")
    if deep := [path for path, parts in levels.items() if len(parts) > 1]:
        raise AcanError(listing(f"{len(deep)} videos are not laid out as {LAYOUT}:", deep[:20]))
    return {path: "".join(parts) for path, parts in levels.items()}


def _is_dated(parts: tuple[str, ...], folder: Path) -> bool:
    """The folder that was given may itself be a year, a month or a day, with days or hours in it."""
    starts_with_a_number = bool(parts) and len(parts[0]) == 2 and parts[0].isdecimal()
    above = folder.absolute().parts[-2:] if starts_with_a_number else ()
    return bool(_DATE.search("/".join((*above, *parts))))
