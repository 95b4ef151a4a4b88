"""Choosing frames and crops: random ones for training, evenly spaced ones for scoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from acan_data.errors import AcanError
from acan_data.loading.timed_view import motion_by_frame, probe_positions, timed_positions
from acan_data.spans import Pace

FrameReader = Callable[[Sequence[int]], Tensor]
"""Frame positions to (T, H, W, 3) uint8 frames."""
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
    timed_view: float | None = field(default=None, repr=False)
    """The seconds of a second view, where the video moves most. Its frames follow those of each part's first view."""

    def __post_init__(self) -> None:
        if min(self.frames, self.size, self.parts, 1 if self.stride == "whole" else self.stride) < 1:
            raise AcanError(f"Frames, size and stride must be at least 1, not {self}.")

    @property
    def short_side(self) -> int:
        """The paper crops 224 from 240; other sizes keep that ratio."""
        return round(self.size * 240 / 224)

    @property
    def length(self) -> int:
        """All the frames of a clip."""
        return self.parts * self.frames * (2 if self.timed_view else 1)

    def positions(self, pace: Pace, where: float) -> list[int]:
        """The first view's frames, from a start that `where` in [0, 1) picks."""
        rate = pace.frames / max(pace.seconds, 1e-3)
        if self.stride == "whole" or not self.stride_by_time or _NEAR_ENOUGH[0] <= rate <= _NEAR_ENOUGH[1]:
            return self._counted(pace.frames, where)
        ticks = max(round(pace.seconds * _STRIDE_RATE), 1)
        return [tick * pace.frames // ticks for tick in self._counted(ticks, where)]

    def _counted(self, length: int, where: float) -> list[int]:
        return [part.start + at for part in self._parts_of(length) for at in self._within(len(part), where)]

    def with_timed_views(self, positions: list[int], motion: np.ndarray, pace: Pace, where: float) -> list[int]:
        """The first view's `positions`, and after each part's those of its timed view."""
        duration, joined = (self.timed_view or 0) * pace.frames / max(pace.seconds, 1e-3), list[int]()
        for number, part in enumerate(self._parts_of(pace.frames)):
            joined += positions[number * self.frames :][: self.frames]
            joined += [part.start + at for at in timed_positions(motion[part], duration, self.frames, where)]
        return joined

    def _parts_of(self, length: int) -> list[range]:
        edges = [length * part // self.parts for part in range(self.parts + 1)]
        return [range(start, max(stop, start + 1)) for start, stop in pairwise(edges)]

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


def reader_of(mp4: bytes, frames: int | None = None) -> FrameReader:
    """For a stored clip. Given its number of `frames`, it decodes them all at once, and then none on each call."""
    from acan_data.video.decode import decode_frames, decode_pictures  # Late: a training step needs no video library.
    from acan_data.video.pictures import as_arrays

    if not frames:
        return lambda positions: torch.from_numpy(decode_frames(mp4, positions))
    pictures = decode_pictures(mp4, range(frames))
    return lambda positions: torch.from_numpy(as_arrays(pictures[position] for position in positions))


def at_short_side(frames: Tensor, short_side: int) -> Tensor:
    return resized(frames, resized_shape(frames.shape[1], frames.shape[2], short_side))


def resized(frames: Tensor, shape: tuple[int, int]) -> Tensor:
    if shape == frames.shape[1:3]:
        return frames
    return interpolate(frames.permute(0, 3, 1, 2), shape, mode="bilinear", antialias=True).permute(0, 2, 3, 1)


def training_view(read: FrameReader, pace: Pace, shape: ClipShape, rng: np.random.Generator, flip: bool) -> Tensor:
    """(T, H, W, 3) from a random start, with one random crop and flip for the whole clip."""
    start, down, across, mirror = rng.random(4)

    def squares(positions: Sequence[int]) -> Tensor:
        return _square(read(positions), shape, down, across)

    clip = _views(squares, pace, shape, [start])[0] if shape.timed_view else squares(shape.positions(pace, start))
    return clip.flip(2) if flip and mirror < 0.5 else clip


def scoring_views(read: FrameReader, pace: Pace, shape: ClipShape, count: int) -> Tensor:
    """(count, 3, T, H, W): evenly spaced centre crops."""
    starts = [(view + 0.5) / count for view in range(count)]
    return channels_first(_views(lambda positions: _square(read(positions), shape, 0.5, 0.5), pace, shape, starts))


def _views(squares: FrameReader, pace: Pace, shape: ClipShape, starts: list[float]) -> Tensor:
    """(len(starts), T, H, W, 3). No frame is read twice."""
    known = dict[int, np.ndarray]()

    def frames_at(positions: list[int]) -> Tensor:
        if new := sorted(set(positions) - known.keys()):
            known.update(zip(new, squares(new).numpy(), strict=True))
        return torch.from_numpy(np.stack([known[position] for position in positions]))  # NumPy copies faster.

    views = [shape.positions(pace, start) for start in starts]
    if shape.timed_view:
        probes = probe_positions(pace, shape.frames)
        motion = motion_by_frame(frames_at(probes), probes, pace.frames)
        views = [shape.with_timed_views(view, motion, pace, start) for view, start in zip(views, starts, strict=True)]
    return frames_at([position for view in views for position in view]).unflatten(0, (len(views), -1))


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
    if shape.framing == "crop" or not shape.timed_view:  # Models without a timed view were trained on two resizings.
        frames = at_short_side(frames, shape.short_side)
    if shape.framing == "whole":
        return resized(frames, (size, size))
    top, left = int(down * (frames.shape[1] - size + 1)), int(across * (frames.shape[2] - size + 1))
    return frames[:, top : top + size, left : left + size]
