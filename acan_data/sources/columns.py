"""The names that people's tables give to our columns."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from acan_data.errors import AcanError, unknown

COLUMNS = ("path", "label", "domain", "split", "start", "stop", "start_frame", "stop_frame")

# From the likeliest to the least. Two of one group in a table are ambiguous.
_OTHER_NAMES = {
    "path": [
        "file_name filename file file_path filepath video_path video_file clip_path",
        "video clip video_name clip_name",
        "video_id youtube_id clip_id",
        "name",
    ],
    "class_number": ["id index number class_id class_index label_id label_index verb_class"],
    "class_name": ["name classname label_name key", "label class action verb", "category"],
    "name": ["file_name filename file path video clip video_name clip_name"],
    "label": [
        "labels class class_name classname label_name category action activity",
        "class_id class_index label_id label_index verb_class",
        "verb tag",
    ],
    "domain": ["domain_name setting"],
    "split": ["subset set partition phase"],
    "start": ["start_time time_start start_timestamp start_s start_sec start_secs start_seconds t_start begin"],
    "stop": [
        "end stop_time end_time time_end stop_timestamp end_timestamp stop_s end_s stop_sec end_sec stop_secs end_secs "
        "stop_seconds end_seconds t_end"
    ],
    "start_frame": ["frame_start"],
    "stop_frame": ["end_frame frame_end frame_stop"],
}


def plain(heading: str) -> str:
    """`Start (s)` is `start_s`."""
    return re.sub(r"\W+", "_", heading.lower()).strip("_")


def is_usual(column: str, plain_heading: str) -> bool:
    return plain_heading in " ".join([column, *_OTHER_NAMES[column]]).split()


@dataclass
class Headings:
    """What `--column` says: a list's own heading for some of our columns. An empty one says that there is none."""

    given: dict[str, str] = field(default_factory=dict)
    _found: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, flags: Iterable[str] | Mapping[str, str] | None) -> Self:
        given: dict[str, str] = {}
        for flag in map("=".join, flags.items()) if isinstance(flags, Mapping) else flags or ():
            column, equals, heading = flag.partition("=")
            if not equals:
                raise AcanError(f'--column takes COLUMN=HEADING, such as start="Begin Time", not {flag!r}.')
            if (column := plain(column)) not in COLUMNS:
                raise unknown("column", column, COLUMNS)
            if given.setdefault(column, heading.strip()) != heading.strip():
                raise AcanError(f"--column gives {column} two headings.")
        return cls(given)

    def places_of(self, column: str, header: Sequence[str]) -> list[int]:
        """A list that lacks the given heading may still have a usual one, since a build can read several lists."""
        if self.given.get(column) == "":
            return []
        if self.names(column, header):
            self._found.add(column)
            return [place for place, name in enumerate(header) if name == plain(self.given[column])]
        taken = set(map(plain, self.given.values()))
        for group in (column, *_OTHER_NAMES.get(column, ())):
            if places := [place for place, name in enumerate(header) if name in set(group.split()) - taken]:
                return places
        return []

    def names(self, column: str, header: Sequence[str]) -> bool:
        return bool(self.given.get(column)) and plain(self.given[column]) in header

    def refuse_unused(self) -> None:
        for column, heading in self.given.items():
            if heading and column not in self._found:
                raise AcanError(f"--column {column}: no list has the heading {heading!r}.")


def flag_for(column: str, heading: str = "HEADING") -> str:
    """As a shell takes it."""
    return f"--column {column}={shlex.quote(heading)}"
