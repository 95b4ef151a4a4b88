"""Random access to the frames of a stored clip."""

from collections.abc import Sequence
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
        return open_reader(mp4).get_batch(list(positions)).asnumpy()
    except (DECORDError, RuntimeError, IndexError) as error:
        raise VideoError(f"cannot be decoded ({str(error).strip()})") from None
