"""A recorder's consecutive files, as one recording."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av

from acan_data.errors import VideoError
from acan_data.video.containers import open_video
from acan_data.video.footage import Footage, Shown, decoding_explained
from acan_data.video.start_times import stated_start
from acan_data.video.survey import survey

_SHORTEST_FILE, _SHORTEST_IF_ONLY_COUNTED, _SLACK = 5, 30, 2
"""In seconds. The clips of a dataset are often counted too, but are shorter."""
_MOST_MISSES = 20
"""A folder with so many pairs in a row that only look consecutive is not searched further."""
_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3])\D?([0-5]\d)(?:\D?([0-5]\d))?(?!\d)")


class _Header(NamedTuple):
    format: object
    first_stamp: float
    seconds: float
    began: datetime | None


def recordings_among(paths: Sequence[Path]) -> list[list[Path]]:
    """The same files in the same order, with those together of which each begins where the one before it ends."""
    recordings, misses, header = list[list[Path]](), Counter[Path](), lru_cache(2)(_header)
    for path in paths:
        last = recordings[-1][-1] if recordings else None
        if last and _kind(last) == _kind(path) and misses[path.parent] < _MOST_MISSES:
            first, second = header(last), header(path)
            if first and second and _follows(last.stem, path.stem, first, second):
                misses[path.parent] = 0
                recordings[-1].append(path)
                continue
            misses[path.parent] += 1
        recordings.append([path])
    return recordings


def _kind(path: Path) -> object:
    return path.parent, re.sub(r"\d+", "0", path.name.replace("GOPR", "GP"))


def _header(path: Path) -> _Header | None:
    with suppress(OSError, av.FFmpegError, IndexError, AttributeError), open_video(path) as container:
        codec, stamp = container.streams.video[0].codec_context, (container.start_time or 0) / av.time_base
        seconds = (container.duration or 0) / av.time_base - stamp * container.format.name.startswith("matroska")
        return _Header((codec.name, codec.width, codec.height), stamp, seconds, stated_start(container, path))
    return None


def _follows(earlier: str, name: str, first: _Header, second: _Header) -> bool:
    """By the times that the files state, by their own clocks, by the times in their names, or by their count."""
    if first.format != second.format or first.seconds < _SHORTEST_FILE:
        return False
    numbers = zip(*(map(int, re.findall(r"\d{1,18}", each)) for each in (earlier, name)), strict=False)
    steps = [after - before for before, after in numbers if after != before]
    stated = [second.began.timestamp() - first.began.timestamp()] if first.began and second.began else []
    clocks = zip(*map(_times_of_day, (earlier, name)), strict=False)
    gaps = [
        *stated,
        second.first_stamp - first.first_stamp,
        *((after - before) % 86400 for before, after in clocks),
        *steps,
    ]
    is_counted = steps == [1] and first.seconds >= _SHORTEST_IF_ONLY_COUNTED and not any(stated)
    return is_counted or any(abs(gap - first.seconds) <= _SLACK for gap in gaps)


def _times_of_day(name: str) -> list[int]:
    """In seconds. A date may look like one too, which does no harm, so every reading counts."""
    found = filter(None, (_TIME_OF_DAY.match(name, at) for at in range(len(name))))
    return [3600 * int(each[1]) + 60 * int(each[2]) + int(each[3] or 0) for each in found]


class JoinedFootage(Footage):
    """Its clock runs on from file to file. A later file that cannot be read leaves a pause, and keeps its `failure`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.first, self.paths = survey(paths[0]), paths
        super().__init__(paths[0], replace(self.first, seconds=math.inf))
        self.files = []

    def __iter__(self) -> Iterator[Shown]:
        last: Shown | None = None
        is_whole = False
        for path in self.paths:
            self.files.append((offset := self.reached, file := Footage(path, self.first)))
            try:
                with decoding_explained():
                    file.found = survey(path) if offset else file.found
                    for number, shown in enumerate(file):
                        if last:  # Only now is it known whether the recording goes on after a file's last frame.
                            yield (
                                last._replace(ends_a_stretch=False)
                                if number == 0 and not file.lost and is_whole
                                else last
                            )
                        last = shown._replace(start=offset + shown.start, stop=offset + shown.stop)
                        self.reached = last.stop
            except VideoError as error:
                file.failure = error
            is_whole = not (file.failure or (file.lost and math.isinf(file.lost[-1].stop)))
        yield from filter(None, [last])


def footage_of(paths: Sequence[Path], rate: float | None = None) -> Footage:
    """`rate` is the frames a second of a folder of frames."""
    return JoinedFootage(paths) if len(paths) > 1 else Footage(paths[0], survey(paths[0], rate))
