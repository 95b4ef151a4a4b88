"""Random access to the frames of a stored clip."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np

from acan_data.errors import VideoError


def open_reader(mp4: bytes) -> Any:
    """A decord reader. Never keep one: it grows while open, and hangs when inherited through fork."""
    import decord  # Late, because importing it before CUDA starts is reported to crash.

    return decord.VideoReader(BytesIO(mp4), num_threads=1)


def decode_frames(mp4: bytes, positions: Sequence[int]) -> np.ndarray:
    """(T, H, W, 3) uint8 RGB."""
    from decord._ffi.base import DECORDError

    try:
        reader = open_reader(mp4)
        with suppress(DECORDError):  # A batch fails at the widths that `as_rgb` mends.
            return reader.get_batch(list(positions)).asnumpy()
        return np.stack([as_rgb(reader[position]) for position in positions])
    except (DECORDError, RuntimeError, IndexError) as error:
        raise VideoError(f"cannot be decoded ({str(error).strip()})") from None


def as_rgb(frame: Any) -> np.ndarray:
    """At some small widths, 48 for one, decord takes each row's padding for extra channels."""
    height, width, _ = frame.shape
    return frame.asnumpy().reshape(height, -1)[:, : 3 * width].reshape(height, width, 3)
