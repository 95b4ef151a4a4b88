"""Names for the classes that lists give as numbers."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources.listed import Listed
from acan_data.sources.table import NoHeader, read_table
from acan_data.sources.text_lists import lines_of

log = logging.getLogger(__name__)

_USUAL_FILE = re.compile(r"(classind|classes|class_?names|class_list.*|label_map.*)\.txt", re.IGNORECASE)
_NUMBERED = [
    re.compile(r'(?P<number>\d{1,9})[\s,;:]+"?(?P<name>.+?)"?'),
    re.compile(r'"?(?P<name>.+?)"?[\s,;:]+(?P<number>\d{1,9})'),
]
_HEADER = re.compile(r"(?:(?:id|index|name|label|class(?:es)?|category)s?[\s,;_]*)+", re.IGNORECASE)


def class_file_beside(listing: Path) -> Path | None:
    found = sorted(path for path in listing.parent.iterdir() if _USUAL_FILE.fullmatch(path.name))
    if len(found) > 1:
        raise AcanError(f"The classes of {listing} may be in {found[0]} or {found[1]}. Say which with --classes.")
    return found[0] if found else None


def read_class_names(path: Path) -> dict[int, str]:
    """A table, or lines with a number and a name in either order, or names alone, of which the first is class 0."""
    pairs = _from_table(path) or _from_lines(path)
    if len(names := dict(pairs)) < len(pairs):
        raise AcanError(f"{path} gives one number to two classes.")
    return names


def _from_table(path: Path) -> list[tuple[int, str]]:
    try:
        rows = read_table(path, ("class_number", "class_name")).rows
    except NoHeader:
        return []
    cells = [(where, row["class_number"].removesuffix(".0"), row["class_name"]) for where, row in rows]
    if odd := [where for where, number, name in cells if not (number.isdecimal() and name)]:
        raise AcanError(f"{odd[0]}: a class needs a whole number and a name.")
    return [(int(number), name) for _, number, name in cells]


def _from_lines(path: Path) -> list[tuple[int, str]]:
    lines = [line for number, (_, line) in enumerate(lines_of(path)) if number or not _HEADER.fullmatch(line)]
    for form in _NUMBERED:
        matches = list(filter(None, map(form.fullmatch, lines)))
        if len(matches) == len(lines):
            return [(int(match["number"]), match["name"]) for match in matches]
        if len(matches) == len(lines) - 1 > 1 and not form.fullmatch(lines[0]):
            raise AcanError(f"{path} starts with {lines[0]!r}. If that is a header, write id,name there, or delete it.")
    return list(enumerate(lines))


def named_by_file(videos: Sequence[Listed], path: Path) -> list[Listed]:
    names = read_class_names(path)
    for video in videos:
        if video.label.isdecimal() and int(video.label) not in names:
            numbers = f"{min(names, default=0)} to {max(names, default=0)}"
            raise AcanError(f"{video.where}: {path} has no class {video.label}. Its numbers are {numbers}.")
    return _named(videos, {video.label: names[int(video.label)] for video in videos if video.label.isdecimal()})


def named_by_folders(videos: Sequence[Listed]) -> list[Listed]:
    """If each number's videos have a folder of their own, as those of class folders elsewhere in the dataset do."""
    pairs = {(video.label, video.path.parent.name.casefold()) for video in videos if video.label.isdecimal()}
    if not 1 < len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs}):
        return list(videos)
    log.info("The numbered classes are named after their folders.")
    return _named(videos, {video.label: video.path.parent.name for video in videos if video.label.isdecimal()})


def with_held_out_labels(videos: Sequence[Listed]) -> list[Listed]:
    """UCF101's test lists have no labels: a video's folder is its class."""
    classes = {video.label.casefold() for video in videos if video.label}
    return [
        video._replace(label=video.path.parent.name)
        if not video.label and video.split in ("validation", "test") and video.path.parent.name.casefold() in classes
        else video
        for video in videos
    ]


def _named(videos: Sequence[Listed], names: Mapping[str, str]) -> list[Listed]:
    return [
        video._replace(label=names[video.label], was_numbered=True) if video.label in names else video
        for video in videos
    ]
