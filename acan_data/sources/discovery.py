"""Finding video files among whatever else people's folders hold."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from unicodedata import normalize

from acan_data.errors import listing

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    """
    .264 .265 .3g2 .3gp .amv .apng .asf .avi .dav .divx .dv .dvr-ms .f4v .flv .gif .gxf .h263 .h264 .h265 .hevc .ifv
    .ismv .ivf .m1v .m2t .m2ts .m2v .m4v .mj2 .mjpeg .mjpg .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mpv .mts .mxf .nut .obu
    .ogm .ogv .qt .rm .rmvb .swf .tod .trp .ts .vob .vro .webm .wmv .wtv .y4m
    """.split()  # noqa: SIM905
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


def videos_under(folder: Path) -> list[Path]:
    """Says what it leaves out, since a video with an unusual extension would otherwise go unmissed."""
    files = list(files_under(folder))
    if others := [path for path in files if not is_video(path)]:
        heading = f"Left out {len(others)} files that are not videos by their extension:"
        log.warning(listing(heading, [*others[:10], *["..."] * (len(others) > 10)]))
    return list(filter(is_video, files))


def as_on_disk(path: Path) -> Path:
    """The path with each accent composed or not as the disk has it: macOS and typed text often differ."""
    if os.path.exists(path) or str(path).isascii() or path == path.parent:  # noqa: PTH110
        return path
    folder, name = as_on_disk(path.parent), normalize("NFC", path.name)
    if os.path.exists(folder / path.name):  # noqa: PTH110
        return folder / path.name
    return min((child for child in folder.glob("*") if normalize("NFC", child.name) == name), default=path)


def _raise(error: OSError) -> None:
    raise error
