"""`--classes`: choosing some classes and renaming them, since two datasets rarely name theirs alike."""

import csv
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acan_data.errors import AcanError, unknown
from acan_data.sources.listed import Listed, tidy
from acan_data.sources.text_lists import lines_of

log = logging.getLogger(__name__)

Choice = list[tuple[str, str]]
"""Each class to keep, and the name that it gets."""
Classes = str | Path | Mapping[str, str] | Sequence[str]

_ARROW = re.compile(r"=>|=|->|→")
_HEADING = re.compile(r"(from|to|old|new|source|target|original|renamed?|folder|class|label|name|[ _])+", re.IGNORECASE)


def choice_or_file(given: Classes) -> Choice | Path:
    """A file that renames nothing is given back, because it may instead name the classes that lists number."""
    if isinstance(given, Mapping):
        return [(str(old), str(new)) for old, new in given.items()]
    if not isinstance(given, str | Path):
        return [_pair(_ARROW.split(str(item)), str(item)) for item in given]
    path = Path(given).expanduser()
    if isinstance(given, str) and re.search("[,=]", given) and not path.is_file():
        return choice_or_file([item for item in next(csv.reader([given])) if item.strip()])
    if not path.is_file():
        raise AcanError(f"--classes takes a file, or names as in walking=walk,run. There is no file {path}.")
    lines = [(where, line, _cells(line)) for where, line in lines_of(path)]
    has_numbers = any(cell.isdecimal() for _, line, cells in lines if not _ARROW.search(line) for cell in cells)
    if has_numbers or all(len(cells) == 1 for *_, cells in lines):
        return path
    has_header = len(lines[0][2]) > 1 and all(map(_HEADING.fullmatch, lines[0][2]))
    return [_pair(cells, where) for where, _, cells in lines[has_header:]]


def chosen(videos: Sequence[Listed], choice: Choice) -> list[Listed]:
    """A class that already has one of the new names stays too, and so do the videos without a label."""
    if not choice:
        raise AcanError("--classes names no class.")
    present, names = {_key(video.label): video.label for video in videos if video.label}, dict[str, str]()
    for old, new in choice:
        if _key(old) not in present and not any(_key(old) == _key(other) for each, other in choice if each != other):
            raise unknown("class in --classes:", old, present.values())
        if _key(names.setdefault(_key(old), new)) != _key(new):
            raise AcanError(f"--classes gives {old!r} two names: {names[_key(old)]!r} and {new!r}.")
    names = {"": ""} | {_key(new): new for _, new in choice} | names
    kept = [video._replace(label=names[_key(video.label)]) for video in videos if _key(video.label) in names]
    if emptied := _domains(videos) - _domains(kept):
        raise AcanError(f"The domain {min(emptied)!r} has none of the classes that --classes names.")
    if others := sorted(present[key] for key in present.keys() - names.keys()):
        log.info("Left out %d videos of other classes: %s.", len(videos) - len(kept), ", ".join(others))
    return kept


def _cells(line: str) -> list[str]:
    if _ARROW.search(line):
        return [cell.strip(' \t"') for cell in _ARROW.split(line)]
    separator = next((each for each in "\t;" if each in line), ",")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _pair(cells: list[str], where: str) -> tuple[str, str]:
    if len(cells) > 2 or not all(map(tidy, cells)):
        raise AcanError(f"{where}: give a class, or a class and its new name, as in walking=walk.")
    return tidy(cells[0]), tidy(cells[-1])


def _key(name: str) -> str:
    return tidy(name).casefold()


def _domains(videos: Iterable[Listed]) -> set[str]:
    return {video.domain.casefold() for video in videos}
