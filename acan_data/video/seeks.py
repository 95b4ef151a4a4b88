"""Proving that a copy gives the right frames: to our own reader, and to decord, with which most video code reads."""

import zlib
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np

from acan_data.errors import VideoError
from acan_data.video.decode import decode_frames
from acan_data.video.scan import Scan, sample

_SEEK_PROBES = 6
_LEVELS_OF_ROUNDING = 0.5


def check_copy(mp4: bytes, source: Scan) -> None:
    """A copy keeps the coded pixels, but may lose the range or matrix that its old container stated."""
    keyframes, sampled = _check_with_decord(mp4, source), list(source.samples)
    after_keyframes = {next((at for at in sampled if at >= key), 0) for key in keyframes} - {0}
    for positions in (sampled, *([position] for position in after_keyframes)):
        for position, frame in zip(positions, decode_frames(mp4, positions), strict=True):
            _check_colours(frame, source.samples[position])


def open_reader(mp4: bytes) -> Any:
    """Never keep one: it grows while open, and hangs when inherited through fork."""
    import decord  # Late, because importing it before CUDA starts is reported to crash.

    return decord.VideoReader(BytesIO(mp4), num_threads=1)


def as_rgb(frame: Any) -> np.ndarray:
    """At some small widths, 48 for one, decord takes each row's padding for extra channels."""
    height, width, _ = frame.shape
    return frame.asnumpy().reshape(height, -1)[:, : 3 * width].reshape(height, width, 3)


def _check_with_decord(mp4: bytes, source: Scan) -> list[int]:
    """Returns the keyframes."""
    from decord._ffi.base import DECORDError

    try:
        reader = open_reader(mp4)
        if len(reader) != source.frames:
            raise VideoError(f"has {source.frames} frames, but decord finds {len(reader)}")
        in_order = dict.fromkeys(_probes(source.frames, keyframes := reader.get_key_indices()), 0)
        for position in range(source.frames):
            frame = reader.next()
            if position in in_order:
                in_order[position] = _checksum(frame)
            if position in source.samples:
                _check_colours(as_rgb(frame), source.samples[position])
        for position, checksum in in_order.items():
            if _checksum(reader[position]) != checksum:
                raise VideoError(f"gives the wrong frame after a seek to frame {position}")
    except (DECORDError, RuntimeError, StopIteration) as error:
        raise VideoError(f"cannot be read by decord ({error})") from None
    return keyframes


def _checksum(frame: Any) -> int:
    return zlib.crc32(as_rgb(frame).tobytes())


def _check_colours(frame: np.ndarray, truth: np.ndarray) -> None:
    if np.abs(sample(frame) - truth).mean() > _LEVELS_OF_ROUNDING:
        raise VideoError("has other colours as a copy")


def _probes(frames: int, keyframes: list[int]) -> list[int]:
    """Seeks go wrong next to keyframes. Going backwards from one group of frames to the next makes real seeks.

    A seek into a group decodes it from its keyframe, so the group's later probes just read on, in one pass.
    """
    spread = np.linspace(0, frames - 1, _SEEK_PROBES).round().astype(int).tolist()
    probes = []
    for key, stop in reversed(list(pairwise(sorted({0, *keyframes, frames})))):
        probes += [at for at in dict.fromkeys([key + 1, key, *spread, stop - 1]) if key <= at < stop]
    return probes
