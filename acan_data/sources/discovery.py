"""Finding video files among whatever else people's folders hold."""

import logging
import os
import re
from collections.abc import Iterator
from itertools import filterfalse, groupby
from pathlib import Path, PurePath
from unicodedata import normalize

from acan_data.errors import listing
from acan_data.video.stills import in_sequence

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    """
    .264 .265 .3g2 .3gp .amv .apng .asf .avi .dav .divx .dv .dvr-ms .f4v .flv .gif .gxf .h263 .h264 .h265 .hevc .ifv
    .ismv .ivf .m1v .m2t .m2ts .m2v .m4v .mj2 .mjpeg .mjpg .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mpv .mts .mxf .nut .obu
    .ogm .ogv .qt .rm .rmvb .swf .tod .trp .ts .vob .vro .webm .wmv .wtv .y4m
    """.split()  # noqa: SIM905
)
_SYSTEM_NAMES = re.compile(
    r"__macosx|thumbs\.db|desktop\.ini|lost\+found|recycler|system volume information|network trash folder"
    r"|[#@$](recycle|snapshot|recently-snapshot|eadir|__thumb|tmp|sharebin|transcode)(\.bin)?",
    re.IGNORECASE,
)


def is_video(path: PurePath) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_clutter(name: str) -> bool:
    """Hidden files, and what operating systems and network drives leave behind."""
    return name.startswith(".") or bool(_SYSTEM_NAMES.fullmatch(name))


def files_under(folder: Path) -> Iterator[Path]:
    """In sorted order, following links, since people link their class folders together."""
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        here = Path(parent)
        ancestors = {path.resolve() for path in (here, *here.parents)}
        folders[:] = sorted(
            name for name in folders if not is_clutter(name) and (here / name).resolve() not in ancestors
        )
        yield from (here / name for name in sorted(files) if not is_clutter(name))


def footage_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The videos and the folders of frames, and all other files. Pictures beside a video are its thumbnails."""
    footage, others = list[Path](), list[Path]()
    for parent, group in groupby(files_under(folder), key=lambda path: path.parent):
        files = list(group)
        if not any(map(is_video, files)) and in_sequence(path.name for path in files):
            footage.append(parent)
        else:
            footage += filter(is_video, files)
            others += filterfalse(is_video, files)
    if (of_frames := [path for path in footage if path.is_dir()]) and len(of_frames) < len(footage):
        log.warning(
            listing("Among the videos, these folders of numbered pictures are each read as one:", of_frames[:10])
        )
    return footage, others


def videos_under(folder: Path) -> list[Path]:
    footage, others = footage_under(folder)
    report_left_out(others)
    return footage


def report_left_out(files: list[Path]) -> None:
    """A video with an unusual extension would otherwise go unmissed."""
    if files:
        heading = f"Left out {len(files)} files that are not videos by their extension:"
        log.warning(listing(heading, [*files[:10], *["..."] * (len(files) > 10)]))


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
