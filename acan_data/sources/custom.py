"""People's own videos, from any mix of folders and lists, tidied and checked."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.records import DOMAIN_PATTERN, SPLITS, Collection, Record
from acan_data.sources.class_choice import Classes, choice_or_file, chosen
from acan_data.sources.class_names import named_by_file, read_class_names
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import listed_in, read_csv_list
from acan_data.sources.discovery import is_clutter, is_video
from acan_data.sources.domains import listed_by_domain
from acan_data.sources.folders import LAYOUT, listed_under
from acan_data.sources.listed import Listed, printable, split_called, tidy
from acan_data.sources.recordings import refuse_divided_recordings
from acan_data.sources.table import NoHeader

log = logging.getLogger(__name__)


class NotSeveralDomains(AcanError):
    """What was given for all domains may be the folder or the list of just one."""


def custom_collection(
    source: Path | None,
    domains: Sequence[tuple[str, Path]] = (),
    roots: Sequence[Path] = (),
    classes: Classes | None = None,
    headings: Headings | None = None,
    rate: float | None = None,
) -> Collection:
    """`source` holds several domains, and each of `domains` one. Lists name videos in the `roots`.

    `rate` is the frames a second of any folders of frames.
    """
    headings, choice = headings or Headings(), choice_or_file(classes) if classes else []
    class_file = choice if isinstance(choice, Path) else None
    for path in filter(None, [source, *(path for _, path in domains), *roots]):
        if not path.exists():
            raise AcanError(f"{path} does not exist.")
    videos = _of_all_domains(source, roots, headings) if source else []
    videos = named_by_file(videos, class_file) if class_file else videos
    videos += listed_by_domain(domains, roots, class_file, headings)
    headings.refuse_unused()
    if classes and not (class_file and any(video.was_numbered for video in videos)):  # Unless it has named numbers.
        listed = [(name, name) for name in read_class_names(choice).values()] if isinstance(choice, Path) else choice
        videos = chosen(videos, listed)
    if roots and all(path.is_dir() or is_video(path) for path in filter(None, [source, *(p for _, p in domains)])):
        log.warning("--root does nothing here: it says where the videos of a list are, and no list was given.")
    if rate and not any(video.path.is_dir() for video in videos):
        log.warning("--fps does nothing here: it is for folders of frames, and video files state their own rate.")
    # Of the rates that a folder's rows imply, the last row's is the least rounded.
    rates = {video.path: rate or video.rate for video in sorted(videos, key=lambda video: video.span.stop)}
    records = _without_repeats(videos, [_record(video, rates[video.path]) for video in videos])
    refuse_divided_recordings(records)
    return _collection(records)


def _of_all_domains(source: Path, roots: Sequence[Path], headings: Headings) -> list[Listed]:
    if source.is_dir():
        children = sorted(child for child in source.iterdir() if not is_clutter(child.name))
        if strays := [path for path in children if is_video(path) and path.is_file()]:
            raise NotSeveralDomains(f"{strays[0]} is not laid out as {LAYOUT}.")
        folders = [child for child in children if child.is_dir()]
        videos = [video._replace(domain=folder.name) for folder in folders for video in listed_under(folder, headings)]
        if videos and all(split_called(video.domain) and not video.split for video in videos):
            raise NotSeveralDomains(f"{source} holds splits, where domains are expected.")
    else:
        try:
            table = read_csv_list(source, headings, ("path", "domain", "label"))
            videos = listed_in(source, table, roots, look_nearby=False)
        except NoHeader as error:
            raise NotSeveralDomains(error) from None
    if not videos:
        raise AcanError(f"{source} holds no videos. A folder is laid out as {LAYOUT}.")
    return videos


def _collection(records: list[Record]) -> Collection:
    domains = _spellings(record.domain for record in records)
    classes = _spellings(record.class_name for record in records if record.class_name)
    if not classes:
        log.warning(
            f"No video of the domains {', '.join(sorted(set(domains.values())))} has a label, so this dataset serves "
            "`acan adapt` but not `acan train`."
        )
    records = [
        replace(record, domain=domains[record.domain], class_name=classes.get(record.class_name or ""))
        for record in records
    ]
    return Collection(records, sorted(set(classes.values()), key=str.casefold))


def _without_repeats(videos: list[Listed], records: list[Record]) -> list[Record]:
    """A row that says the same again is dropped. One that gives a video another split or label is refused."""
    first: dict[object, tuple[Listed, Record]] = {}
    for video, record in zip(videos, records, strict=True):
        earlier, kept = first.setdefault((record.path, record.span, record.domain.casefold()), (video, record))
        if (kept.split, kept.class_name) != (record.split, record.class_name):
            raise AcanError(f"{video.where}: {record.origin} is the same video as in {earlier.where}. List it once.")
    if repeats := len(records) - len(first):
        log.warning("%d rows repeat earlier ones. Each is read only once.", repeats)
    return [record for _, record in first.values()]


def _record(video: Listed, rate: float | None) -> Record:
    where, domain, label = video.where, tidy(video.domain), video.label
    if not (split := split_called(tidy(video.split) or "train")):
        raise AcanError(f"{where}: {video.split!r} is not a split ({', '.join(SPLITS)}).")
    if not re.fullmatch(DOMAIN_PATTERN, domain):
        raise AcanError(f"{where}: the domain {domain!r} may hold only letters, digits, spaces, '-' and '_'.")
    if any(unicodedata.category(character) == "Cc" for character in tidy(label)):
        raise AcanError(f"{where}: the label {label!r} holds a control character.")
    return Record(video.path, printable(video.path.name), domain, split, tidy(label) or None, video.span, rate)


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """One spelling for names that differ only by letter case, preferring lower case."""
    ordered = sorted(set(names))
    chosen = {name.casefold(): name for name in ordered}
    return {name: chosen[name.casefold()] for name in ordered}
