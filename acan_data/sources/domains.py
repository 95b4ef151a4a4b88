"""`--domain NAME=PATH`: each domain from folders and lists of its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources.class_names import class_file_beside, named_by_file, named_by_folders, with_held_out_labels
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import listed_in, read_csv_list
from acan_data.sources.discovery import is_video
from acan_data.sources.folders import listed_under
from acan_data.sources.listed import Listed, split_named_in
from acan_data.sources.table import NoHeader
from acan_data.sources.text_lists import is_text_list, listed_in_text

_NOT_LISTS = (".json", ".xml", ".eaf", ".boris", ".xls", ".xlsx", ".ods", ".pkl", ".yaml")


def listed_by_domain(
    given: Sequence[tuple[str, Path]], roots: Sequence[Path], classes: Path | None, headings: Headings
) -> list[Listed]:
    """A path's name may say which split it is."""
    paths_of = Counter(domain.casefold() for domain, _ in given)
    parts = [(domain, path, *_read(domain, path, roots, headings)) for domain, path in given]
    beside = {path: classes or class_file_beside(path) for _, path, _, is_text in parts if is_text}
    found = set(filter(None, beside.values()))
    shared = classes or (found.pop() if len(found) == 1 else None)
    as_given, numbered = list[Listed](), list[Listed]()
    for domain, path, videos, is_text in parts:
        if not videos:
            raise AcanError(f"{path} holds no videos.")
        split = split_named_in(path, paths_of[domain.casefold()] > 1) or ""
        videos = [video._replace(domain=domain, split=video.split or split) for video in videos]
        if names := beside.get(path) or shared:
            videos = named_by_file(videos, names)
        (numbered if is_text else as_given).extend(videos)
    # Numbers that another source gives as they are have to stay numbers.
    stay = any(video.label.isdecimal() for video in as_given)
    return as_given + with_held_out_labels(numbered if stay else named_by_folders(numbered))


def _read(domain: str, path: Path, roots: Sequence[Path], headings: Headings) -> tuple[list[Listed], bool]:
    """With whether it is a list without a header."""
    if path.is_dir():
        return listed_under(path, headings), False
    if is_video(path):
        return [Listed(str(path), path)], False
    if path.suffix.lower() in _NOT_LISTS:
        raise AcanError(f"{path} is a kind of file that acan does not read. Export its rows as a CSV.")
    try:
        table = read_csv_list(path, headings)
    except NoHeader:
        if not is_text_list(path, roots):
            raise
        return listed_in_text(path, roots), True
    own = [(where, row) for where, row in table.rows if row["domain"].casefold() == domain.casefold()]
    return listed_in(path, table._replace(rows=own or table.rows), roots, look_nearby=True), False
