"""Finding the videos that a list names. The field's lists leave their folder, and often the extension, unsaid."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from acan_data.errors import AcanError
from acan_data.sources.discovery import as_on_disk, footage_under, is_clutter, is_video
from acan_data.video.stills import frame_files

log = logging.getLogger(__name__)

_NAMES_TRIED = 200
_IS_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]+:/")


class Locator:
    """Looks in the `roots` or, without any, beside the list."""

    def __init__(self, listing: Path, names: Sequence[str], roots: Sequence[Path], look_nearby: bool) -> None:
        self.roots = list(roots) or [listing.parent]
        sample = [name.replace("\\", "/") for name in names[:: len(names) // _NAMES_TRIED + 1]]
        best = _holding_most(self.roots, sample)
        if not best and look_nearby:
            best = _holding_most([near for root in self.roots for near in _nearby(root)], sample)
            if len(best) == 1:
                log.info("The videos of %s are in %s.", listing, best[0])
        if len(best) > 1:
            raise AcanError(f"The videos of {listing} may be in {best[0]} or {best[1]}. Say which with --root.")
        self.folder = (best or self.roots)[0]

    def __call__(self, name: str, where: str) -> Path:
        """A video that is not found gets the path where it should be, and the build reports it with the others."""
        name = name.replace("\\", "/")
        path, typed = as_on_disk(self.folder / name), PurePosixPath(name)
        if _IS_ABSOLUTE.match(name) and not _is_footage(path):
            path = self._moved(typed, where) or path
        if is_video(typed) or _is_footage(path):
            return path
        found = self._by_stem.get(typed.name, [])
        found = [each for each in found if each.parent.name == typed.parent.name] or found
        if len(found) > 1:
            raise AcanError(f"{where}: {name} may be {found[0]} or {found[1]}. Say which folder with --root.")
        return found[0] if found else path

    def _moved(self, typed: PurePosixPath, where: str) -> Path | None:
        """A path of another machine, by the longest end of it that lies in a root."""
        for start in range(1, len(typed.parts)):
            places = {root.resolve(): as_on_disk(root.joinpath(*typed.parts[start:])) for root in self.roots}
            if len(found := list(filter(_is_footage, places.values()))) > 1:
                raise AcanError(f"{where}: {typed} may be {found[0]} or {found[1]}. Give only one --root.")
            if found:
                return found[0]
        return None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in dict.fromkeys(path for root in self.roots for path in footage_under(root)[0]):
            found[path.name if path.is_dir() else path.stem].append(path)
        return found


def names_a_video(listing: Path, name: str, roots: Sequence[Path], where: str) -> bool:
    """Whether a cell in a list's first row is a video that exists, and so no heading."""
    return bool(name) and _is_footage(Locator(listing, [name], roots, look_nearby=True)(name, where))


def _holding_most(folders: Sequence[Path], names: Sequence[str]) -> list[Path]:
    relative = [name for name in names if not Path(name).is_absolute()]
    distinct = {folder.resolve(): folder for folder in reversed(folders)}.values()
    hits = {folder: sum(_is_footage(as_on_disk(folder / name)) for name in relative) for folder in distinct}
    return sorted(folder for folder, count in hits.items() if 0 < count == max(hits.values()))


def _nearby(folder: Path) -> list[Path]:
    above = folder.resolve().parent
    children = (child for parent in (folder, above) for child in parent.glob("*/") if not is_clutter(child.name))
    return [above, *children]


def _is_footage(path: Path) -> bool:
    """Unlike pathlib, these take a folder that may not be read for one without it."""
    return os.path.isfile(path) or (os.path.isdir(path) and bool(frame_files(path)))  # noqa: PTH112, PTH113
