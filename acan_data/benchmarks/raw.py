"""Finding named files in raw data as people have it: at any depth, loose, or in archives within archives."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path, PurePath
from typing import TypeVar

from acan_data.benchmarks.archives import is_archive, unpack
from acan_data.benchmarks.lists import Listed
from acan_data.errors import AcanError, listing
from acan_data.sources.discovery import files_under, is_video

AnyPath = TypeVar("AnyPath", bound=PurePath)

_DEEPEST_NESTING = 3


def find_lists(roots: Iterable[Path], names: Collection[str], scratch: Path) -> dict[str, Path]:
    """The first of each name that the roots hold."""
    wanted = {name.casefold(): name for name in names}

    def choose(paths: Sequence[AnyPath]) -> list[AnyPath]:
        # Opening a rar reads all of it, so those that hold videos are left shut.
        return [
            path
            for path in paths
            if path.name.casefold() in wanted
            or path.suffix.lower() == ".zip"
            or (is_archive(path) and "split" in path.name.lower())
        ]

    found: dict[str, Path] = {}
    for root in roots:
        if len(found) < len(wanted):
            for path in _search(
                root, choose, lambda loose: len({p.name.casefold() for p in loose}) == len(wanted), scratch
            ):
                found.setdefault(wanted[path.name.casefold()], path)
    return found


def find_videos(root: Path, clips: Sequence[Listed], scratch: Path) -> dict[Listed, Path]:
    keys, folders = {_key(clip.name) for clip in clips}, {clip.folder.casefold() for clip in clips}

    def choose(paths: Sequence[AnyPath]) -> list[AnyPath]:
        archives = [path for path in paths if is_archive(path)]
        # Where archives are named after classes, as HMDB51's are, the other classes stay packed.
        by_class = [path for path in archives if path.stem.casefold() in folders]
        return [path for path in paths if is_video(path) and _key(path.name) in keys] + (by_class or archives)

    candidates = defaultdict(list)
    for path in _search(root, choose, lambda loose: {_key(path.name) for path in loose} == keys, scratch):
        candidates[_key(path.name)].append(path)
    return {clip: _pick(clip, candidates[_key(clip.name)]) for clip in clips if _key(clip.name) in candidates}


def _key(name: str) -> str:
    """Ignores the extension, which ARID changed, and the characters that TA3N's preparation deletes."""
    return re.sub(r"[()&]", "", PurePath(name).stem).casefold()


def _pick(clip: Listed, paths: list[Path]) -> Path:
    paths = [path for path in paths if path.parent.name.casefold() == clip.folder.casefold()] or paths
    paths = [path for path in paths if path.suffix.lower() == PurePath(clip.name).suffix] or paths
    if not all(filecmp.cmp(paths[0], path, shallow=False) for path in paths[1:]):
        raise AcanError(listing(f"Different files could be {clip.name}. Point at one copy of the dataset:", paths))
    return paths[0]


def _search(root: Path, choose: Callable, enough: Callable[[list[Path]], bool], scratch: Path) -> list[Path]:
    """Archives are opened only while the files found so far are not enough."""
    if not root.exists():
        raise AcanError(f"{root} does not exist.")
    paths: list[Path] = choose(list(files_under(root)) if root.is_dir() else [root])
    for _ in range(_DEEPEST_NESTING):
        loose = [path for path in paths if not is_archive(path)]
        if enough(loose):
            break
        paths = loose + [member for path in paths if is_archive(path) for member in unpack(path, choose, scratch)]
    return [path for path in paths if not is_archive(path)]
