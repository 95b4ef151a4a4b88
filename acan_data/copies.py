"""Videos that hold the same pictures, whatever their names."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acan_data.errors import AcanError, listing

log = logging.getLogger(__name__)


class Occurrence(NamedTuple):
    """One place where a video is."""

    content: str
    domain: str
    split: str
    class_name: str | None
    description: str


def identity(content: str, name: str, still: bool | None) -> str:
    """Windows in which nothing moves may hold the same pictures without being copies."""
    return f"{content} {name}" if still else content


def conflicts(occurrences: Iterable[Occurrence]) -> Iterator[str]:
    """The videos that are in two splits or have two labels, in any domains."""
    by_content: dict[str, list[Occurrence]] = defaultdict(list)
    for occurrence in occurrences:
        by_content[occurrence.content].append(occurrence)
    for same in by_content.values():
        splits = {occurrence.split: occurrence.description for occurrence in same}
        labels = {occurrence.class_name: occurrence.description for occurrence in same if occurrence.class_name}
        if len(splits) > 1:
            yield f"{' and '.join(splits.values())} are the same video, in two splits"
        if len(labels) > 1:
            named = (f"{description} ({label})" for label, description in labels.items())
            yield f"{' and '.join(named)} are the same video, with two labels"


def spare_copies(occurrences: Sequence[Occurrence]) -> dict[int, str]:
    """The positions of the repeats within one split of one domain, each explained. A labelled one is the original."""
    first: dict[tuple[str, str, str], Occurrence] = {}
    spare = {}
    for position, occurrence in sorted(enumerate(occurrences), key=lambda item: item[1].class_name is None):
        if (original := first.setdefault(occurrence[:3], occurrence)) is not occurrence:
            spare[position] = f"{occurrence.description} is a copy of {original.description}"
    return spare


def positions_to_keep(occurrences: Sequence[Occurrence]) -> list[int]:
    """Refuses conflicts, and reports the copies that it leaves out."""
    if problems := list(conflicts(occurrences)):
        raise AcanError(listing("Keep each video in one split and under one label, or scores will be wrong:", problems))
    if spare := spare_copies(occurrences):
        log.warning(listing(f"Left out {len(spare)} copies, so that each video counts once:", spare.values()))
    return [position for position in range(len(occurrences)) if position not in spare]
