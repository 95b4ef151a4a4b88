"""A folder of numbered pictures, read as a video."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from acan_data.errors import VideoError

RATE = Fraction(30)
_FRAME = re.compile(r"(?!\.|flow_[xy])(.*?)(\d+)\.(jpe?g|png)", re.IGNORECASE)


def in_sequence(names: Iterable[str]) -> list[str]:
    """The names that are one video's frames, in order. Optical flow, which often lies beside them, is not."""
    series = defaultdict(list)
    for name in names:
        if match := _FRAME.fullmatch(name):
            series[match[1]].append((int(match[2]), name))
    return [name for frames in series.values() if len(series) == 1 < len(frames) for _, name in sorted(frames)]


def frame_files(folder: Path) -> list[Path]:
    return [folder / name for name in in_sequence(path.name for path in folder.iterdir())]


def frames(folder: Path) -> Iterator[av.VideoFrame]:
    for path in frame_files(folder):
        decoder = av.VideoCodecContext.create("png" if path.suffix.lower() == ".png" else "mjpeg", "r")
        decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
        try:
            (frame,) = decoder.decode(av.Packet(path.read_bytes()))
        except (av.FFmpegError, ValueError):
            raise VideoError(f"has a frame that cannot be decoded, {path.name}") from None
        assert isinstance(frame, av.VideoFrame)
        yield frame
