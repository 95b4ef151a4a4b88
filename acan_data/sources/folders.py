"""One domain's folder: `[<split>/][<class>/]<video>`, or a Hugging Face videofolder."""

from collections.abc import Sequence
from pathlib import Path

from acan_data.errors import AcanError, listing
from acan_data.records import SPLITS
from acan_data.sources.csv_lists import listed_in, read_csv_list
from acan_data.sources.discovery import footage_under, report_left_out
from acan_data.sources.listed import Listed, split_called
from acan_data.sources.table import NoHeader

LAYOUT = "<domain>/<split>/<class>/<video>, where the split and the class may be left out"


def listed_under(folder: Path) -> list[Listed]:
    footage, others = footage_under(folder)
    tables = [path for path in others if path.name.lower() == "metadata.csv"]
    report_left_out([path for path in others if path not in tables])
    described = [_with_split(video, folder) for table in tables for video in _described_by(table)]
    known = {video.path for video in described}
    # In a videofolder the table alone gives labels, so a folder's name there is no class.
    governed = [table.parent for table in tables if any(path.is_relative_to(table.parent) for path in known)]
    rest = [path for path in footage if path not in known]
    unlisted = dict.fromkeys(path for path in rest if any(map(path.is_relative_to, governed)))
    by_name = _by_folders([path for path in rest if path not in unlisted], folder)
    return [*described, *(_with_split(Listed(str(path), path), folder) for path in unlisted), *by_name]


def _described_by(path: Path) -> list[Listed]:
    """Nothing, for a table of captions or the like."""
    try:
        table = read_csv_list(path)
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
    if deep := [path for path, parts in levels.items() if len(parts) > 1 + bool(splits)]:
        raise AcanError(listing(f"{len(deep)} videos are not laid out as {LAYOUT}:", deep[:20]))
    return [
        Listed(str(path), path, split=parts[0] if splits else "", label="".join(parts[bool(splits) :]))
        for path, parts in levels.items()
    ]
