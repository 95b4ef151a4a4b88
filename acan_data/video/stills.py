"""A folder of numbered pictures, read as a video."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import av

NOMINAL_RATE = 30
"""For a folder whose rate nobody gave. No time is reported by it."""
NEEDS_A_RATE = "is a folder of frames, which has no times; give its frames a second with --fps"
# Optical flow, and a recorder's copies with the motion outlined, often lie beside the frames.
_FRAME = re.compile(r"(?!\.|flow_[xy]|.*-analyse\.).*\.(jpe?g|png)", re.IGNORECASE)


def in_sequence(names: Iterable[str]) -> dict[str, int]:
    """The names that are one video's frames, in order, with their numbers. They differ in that number alone."""
    alike: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
    for name in filter(_FRAME.fullmatch, names):
        pieces = re.split(r"(\d+)", Path(name).stem)
        alike[tuple(pieces[::2])][name] = list(map(int, pieces[1::2]))
    if len(series := [numbers for numbers in alike.values() if len(numbers) > 1]) != 1:
        return {}
    varying = [column for column in zip(*series[0].values(), strict=True) if len(set(column)) > 1]
    return {name: number for number, name in sorted(zip(*varying, series[0], strict=True))} if len(varying) == 1 else {}


def frame_files(folder: Path) -> dict[Path, int]:
    return {folder / name: number for name, number in in_sequence(path.name for path in folder.iterdir()).items()}


def frames(folder: Path) -> Iterator[av.VideoFrame | None]:
    """None stands for a picture that cannot be decoded."""
    return map(_decoded, frame_files(folder))


def _decoded(path: Path) -> av.VideoFrame | None:
    decoder = av.VideoCodecContext.create("png" if path.suffix.lower() == ".png" else "mjpeg", "r")
    decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
    try:
        (frame,) = decoder.decode(av.Packet(path.read_bytes()))
    except (av.FFmpegError, ValueError):
        return None
    assert isinstance(frame, av.VideoFrame)
    return frame
