"""Finding video files among whatever else people's folders hold."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath

VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .qt .ts .vob .webm .wmv".split()  # noqa: E501, SIM905
)
_SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"})


def is_video(path: PurePath) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems leave behind."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def files_under(folder: Path) -> Iterator[Path]:
    """In sorted order, following links, since people link their class folders together."""
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        here = Path(parent)
        ancestors = {path.resolve() for path in (here, *here.parents)}
        folders[:] = sorted(
            name for name in folders if not is_clutter(name) and (here / name).resolve() not in ancestors
        )
        yield from (here / name for name in sorted(files) if not is_clutter(name))


def _raise(error: OSError) -> None:
    raise error
