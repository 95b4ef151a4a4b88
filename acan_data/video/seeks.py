"""Proving that a copy gives the right frames: to our own reader, and to decord, with which most video code reads."""

import zlib
from io import BytesIO
from itertools import pairwise, starmap
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from acan_data.errors import VideoError
from acan_data.video.decode import decode_frames, overview_positions, pictures_in_order
from acan_data.video.pictures import content_of
from acan_data.video.scan import Scan, sample

_SEEK_PROBES = 6
_LEVELS_OF_ROUNDING = 0.5


def check_copy(mp4: bytes, source: Scan) -> np.ndarray:
    """Raises unless the copy has the source's pixels, colours and exact seeks. Returns its overview, in RGB."""
    keyframes, in_overview = _check_with_decord(mp4, source), overview_positions(source.frames)
    to_rgb, overview = VideoReformatter(), list[np.ndarray]()

    def checked(position: int, picture: av.VideoFrame) -> av.VideoFrame:
        """A copy keeps the coded pixels, but may lose the range or matrix that its old container stated."""
        if position in source.samples or position in in_overview:
            frame = to_rgb.reformat(picture, format="rgb24", threads=1).to_ndarray()
            if position in in_overview:
                overview.append(frame)
            if position in source.samples:
                _check_colours(frame, source.samples[position])
        return picture

    if content_of(starmap(checked, enumerate(pictures_in_order(mp4, range(source.frames))))) != source.content:
        raise VideoError("has other pixels as a copy")
    after_keyframes = sorted({next((at for at in source.samples if at >= key), 0) for key in keyframes} - {0})
    for positions in filter(None, (after_keyframes[::2], after_keyframes[1::2])):  # So that each needs a real seek.
        for position, frame in zip(positions, decode_frames(mp4, positions), strict=True):
            _check_colours(frame, source.samples[position])
    return np.stack(overview)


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
        for previous, position in pairwise([-1, *sorted({*in_order, *source.samples})]):
            if skipped := position - previous - 1:
                reader.skip_frames(skipped)  # They are decoded, but not turned into RGB.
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
