"""Videos that hold the same pictures, whatever their names."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acan_data.errors import AcanError, listing

log = logging.getLogger(__name__)


class Sighting(NamedTuple):
    """One place where a video is."""

    content: str
    domain: str
    split: str
    class_name: str | None
    description: str


def identity(content: str, name: str, still: bool | None) -> str:
    """Windows in which nothing moves may hold the same pictures without being copies."""
    return f"{content} {name}" if still else content


def conflicts(sightings: Iterable[Sighting]) -> Iterator[str]:
    """The videos that are in two splits or have two labels, in any domains."""
    by_content: dict[str, list[Sighting]] = defaultdict(list)
    for sighting in sightings:
        by_content[sighting.content].append(sighting)
    for same in by_content.values():
        splits = {sighting.split: sighting.description for sighting in same}
        labels = {sighting.class_name: sighting.description for sighting in same if sighting.class_name}
        if len(splits) > 1:
            yield f"{' and '.join(splits.values())} are the same video, in two splits"
        if len(labels) > 1:
            named = (f"{description} ({label})" for label, description in labels.items())
            yield f"{' and '.join(named)} are the same video, with two labels"


def spare_copies(sightings: Sequence[Sighting]) -> dict[int, str]:
    """The positions of the repeats within one split of one domain, each explained. A labelled one is the original."""
    first: dict[tuple[str, str, str], Sighting] = {}
    spare = {}
    for position, sighting in sorted(enumerate(sightings), key=lambda item: item[1].class_name is None):
        if (original := first.setdefault(sighting[:3], sighting)) is not sighting:
            spare[position] = f"{sighting.description} is a copy of {original.description}"
    return spare


def positions_to_keep(sightings: Sequence[Sighting]) -> list[int]:
    """Refuses conflicts, and reports the copies that it leaves out."""
    if problems := list(conflicts(sightings)):
        raise AcanError(listing("Keep each video in one split and under one label, or scores will be wrong:", problems))
    if spare := spare_copies(sightings):
        log.warning(listing(f"Left out {len(spare)} copies, so that each video counts once:", spare.values()))
    return [position for position in range(len(sightings)) if position not in spare]
