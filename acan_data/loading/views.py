"""Choosing frames and crops: random ones for training, evenly spaced ones for scoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from acan_data.errors import AcanError
from acan_data.loading.order import Pick
from acan_data.spans import Pace

FrameReader = Callable[[Sequence[int]], Tensor]
"""Frame positions to (T, H, W, 3) uint8 frames, already at the clip's short side."""
Stride = int | Literal["whole"]
"""The step between a clip's frames in thirtieths of a second, or `whole` to spread them evenly over the video."""
_STRIDE_RATE, _NEAR_ENOUGH = 30, (20, 37.5)
"""At such a rate a stride counts the video's own frames, which keeps the steps even."""


@dataclass(frozen=True)
class ClipShape:
    frames: int = 16
    size: int = 224
    stride: Stride = 2
    parts: int = 1
    """The video is cut into this many equal parts, and a clip of each is joined to the others in time."""
    framing: Literal["crop", "whole"] = "crop"
    """A square cut from the picture, or all of it squeezed into one."""
    stride_by_time: bool = True
    """If not, a stride counts the video's own frames at any rate."""

    def __post_init__(self) -> None:
        if min(self.frames, self.size, self.parts, 1 if self.stride == "whole" else self.stride) < 1:
            raise AcanError(f"Frames, size and stride must be at least 1, not {self}.")

    @property
    def short_side(self) -> int:
        """The paper crops 224 from 240; other sizes keep that ratio."""
        return round(self.size * 240 / 224)

    def positions(self, pace: Pace, where: float) -> list[int]:
        """Frames from a start that `where` in [0, 1) picks."""
        rate = pace.frames / max(pace.seconds, 1e-3)
        if self.stride == "whole" or not self.stride_by_time or _NEAR_ENOUGH[0] <= rate <= _NEAR_ENOUGH[1]:
            return self._counted(pace.frames, where)
        ticks = max(round(pace.seconds * _STRIDE_RATE), 1)
        return [tick * pace.frames // ticks for tick in self._counted(ticks, where)]

    def _counted(self, length: int, where: float) -> list[int]:
        edges = [length * part // self.parts for part in range(self.parts + 1)]
        return [start + at for start, stop in pairwise(edges) for at in self._within(max(stop - start, 1), where)]

    def _within(self, length: int, where: float) -> list[int]:
        """A short video lowers the stride, then repeats its end."""
        if self.stride == "whole":
            return [min(int((step + where) * length / self.frames), length - 1) for step in range(self.frames)]
        gaps = self.frames - 1
        stride = max(1, min(self.stride, (length - 1) // max(gaps, 1)))
        start = int(where * max(1, length - gaps * stride))
        return [min(start + step * stride, length - 1) for step in range(self.frames)]


def resized_shape(height: int, width: int, short_side: int) -> tuple[int, int]:
    scale = short_side / min(height, width)
    return round(height * scale), round(width * scale)


def read_resized(mp4: bytes, short_side: int, positions: Sequence[int]) -> Tensor:
    from acan_data.video.decode import decode_frames  # Late, so that a training step needs no video library.

    return at_short_side(torch.from_numpy(decode_frames(mp4, positions)), short_side)


def at_short_side(frames: Tensor, short_side: int) -> Tensor:
    return resized(frames, resized_shape(frames.shape[1], frames.shape[2], short_side))


def resized(frames: Tensor, shape: tuple[int, int]) -> Tensor:
    if shape == frames.shape[1:3]:
        return frames
    return interpolate(frames.permute(0, 3, 1, 2), shape, mode="bilinear", antialias=True).permute(0, 2, 3, 1)


def training_view(read: FrameReader, pace: Pace, shape: ClipShape, rng: np.random.Generator, flip: bool) -> Tensor:
    """(T, H, W, 3) from a random start, with one random crop and flip for the whole clip."""
    start, down, across, mirror = rng.random(4)
    clip = _square(read(shape.positions(pace, start)), shape, down, across)
    return clip.flip(2) if flip and mirror < 0.5 else clip


def drawn(random_view: Callable[[Pick], Tensor], picks: Sequence[Pick], views: int) -> Tensor:
    """(views, B, 3, T, H, W): random training clips of each picked video."""
    return channels_first(
        torch.stack([random_view(pick) for _ in range(views) for pick in picks]).unflatten(0, (views, -1))
    )


def scoring_views(read: FrameReader, pace: Pace, shape: ClipShape, count: int) -> Tensor:
    """(count, 3, T, H, W): evenly spaced centre crops, from one pass over the video."""
    positions = [shape.positions(pace, (view + 0.5) / count) for view in range(count)]
    needed, lookup = np.unique(positions, return_inverse=True)
    frames = _square(read(needed.tolist()), shape, 0.5, 0.5)
    return channels_first(torch.from_numpy(frames.numpy()[lookup.reshape(count, -1)]))  # NumPy's indexing is faster.


def channels_first(clips: Tensor) -> Tensor:
    """(..., T, H, W, 3) seen as (..., 3, T, H, W). In memory it stays channels-last, which the encoders prefer."""
    return clips.movedim(-1, -4)


def stacked(clips: Sequence[Tensor], pinned: bool = False) -> Tensor:
    """`torch.stack` for uint8 clips. NumPy does the copying, because torch would take every core from the decoders."""
    pixels = [clip.movedim(-4, -1).numpy() for clip in clips]
    batch = torch.empty(len(pixels), *pixels[0].shape, dtype=torch.uint8, pin_memory=pinned)
    np.stack(pixels, out=batch.numpy())
    return channels_first(batch)


def _square(frames: Tensor, shape: ClipShape, down: float, across: float) -> Tensor:
    size = shape.size
    if shape.framing == "whole":
        return resized(frames, (size, size))
    top, left = int(down * (frames.shape[1] - size + 1)), int(across * (frames.shape[2] - size + 1))
    return frames[:, top : top + size, left : left + size]
