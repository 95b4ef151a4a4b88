"""When a recording began, as far as its file says so."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import av
from av.container import InputContainer

from acan_data.spans import later
from acan_data.video.containers import open_video

_START_TAGS = ("com.apple.quicktime.creationdate", "creation_time", "date")
_GOPRO_CHAPTER = re.compile(r"(G[HXP])(\d\d)(\d{4})", re.IGNORECASE)


def stated_start(container: InputContainer, path: Path | None = None) -> datetime | None:
    """Android states a file's end. All chapters of a GoPro's recording state the start of the first."""
    if not (stated := _stated_time(container)):
        return None
    if any(key.lower().startswith("com.android.") for key in container.metadata):
        return later(stated, -container.duration / av.time_base) if container.duration else None
    for chapter in _earlier_chapters(path) if path else ():
        try:
            with open_video(chapter) as earlier:
                is_shared, seconds = (
                    _stated_time(earlier) == _stated_time(container),
                    (earlier.duration or 0) / av.time_base,
                )
        except (OSError, av.FFmpegError):
            return None
        stated = later(stated, seconds * is_shared)
    return stated


def _stated_time(container: InputContainer) -> datetime | None:
    """A device whose clock was never set states the start of its epoch."""
    tags = {key.lower(): text for key, text in container.metadata.items()}
    for key in filter(tags.__contains__, _START_TAGS):
        with suppress(ValueError):
            if ":" in tags[key] and (time := datetime.fromisoformat(tags[key])).year > 2000:
                return time
    return None


def _earlier_chapters(path: Path) -> list[Path]:
    """Older cameras call the first one GOPR."""
    if not (match := _GOPRO_CHAPTER.fullmatch(path.stem)):
        return []
    kind, chapter, number = match.groups()
    names = [f"GOPR{number}"] * (kind.upper() == "GP") + [f"{kind}{each:02}{number}" for each in range(1, int(chapter))]
    return list(map(path.with_stem, names))
