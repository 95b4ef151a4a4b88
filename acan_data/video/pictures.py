"""From decoded frames to pictures as they are stored: upright, with square pixels, in 8-bit YUV, at one size."""

import hashlib
from collections.abc import Iterable
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from acan_data.boxes import Box

UPRIGHT, _ALL = (1, 0, 0, 1), Box(0, 0, 1, 1)
PLAIN_FORMATS = ("yuv420p", "yuvj420p")
DEEP_GREY, DEEP_COLOUR = "gray16le", "rgb48le"
_STANDARD_MATRICES = (2, 5, 6)
"""FFmpeg's numbers for none, and for BT.601 under its two names."""


class Converter:
    """Keeps FFmpeg's scaler from frame to frame, since setting one up costs a quarter as much as using it."""

    def __init__(
        self,
        height: int,
        width: int,
        orientation: tuple[int, ...] = UPRIGHT,
        format: str | None = None,
        crop: Box = _ALL,
    ) -> None:
        """The `crop`, in shares of a frame, is cut out first, and is then brought to this size."""
        self.height, self.width, self.scaler = height, width, VideoReformatter()
        self.format, self.crop = (
            format,
            f"iw*{crop.width}:ih*{crop.height}:iw*{crop.left}:ih*{crop.top}" * (crop != _ALL),
        )
        xx, xy, yx, yy = orientation
        self.filters = [("transpose", "cclock_flip")] if xy else []
        self.filters += [("hflip", "")] if (xx or yx) < 0 else []
        self.filters += [("vflip", "")] if (yy or xy) < 0 else []

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        """YUV sources keep their matrix and range: converting either rounds away levels that dark video lacks.

        Deep pictures stay deep, since only a whole clip shows how to bring them to 8 bits.
        """
        in_yuv = "yuv444p" if self.width % 2 or self.height % 2 else "yuv420p"  # 4:2:0 cannot hold odd sizes.
        self.format = self.format or deep_format(frame) or in_yuv
        frame = _filtered(frame, [("crop", self.crop)]) if self.crop else frame
        if self.format == in_yuv and (frame.format.is_rgb or frame.format.has_palette):
            frame = _as_yuv(frame, ColorRange.MPEG)
        frame = self.scaler.reformat(frame, self.width, self.height, self.format, interpolation="BICUBIC", threads=1)
        return _filtered(frame, self.filters) if self.filters else frame


def _filtered(frame: av.VideoFrame, filters: list[tuple[str, str]]) -> av.VideoFrame:
    graph = av.filter.Graph()
    graph.threads = 1
    buffer = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(buffer, *(graph.add(*spec) for spec in filters), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def upright(box: Box, width: float, height: float, orientation: tuple[int, ...]) -> Box:
    """A box in shares of a frame of this size, in pixels of that frame once it is turned as a player turns it."""
    (left, top, right, bottom), (xx, xy, yx, yy) = box, orientation
    if xy:
        left, top, right, bottom, width, height = top, left, bottom, right, height, width
    left, right = (1 - right, 1 - left) if (xx or yx) < 0 else (left, right)
    top, bottom = (1 - bottom, 1 - top) if (yy or xy) < 0 else (top, bottom)
    return Box(left, top, right, bottom).scaled(width, height)


def colours_of(frame: av.VideoFrame) -> tuple[int, int]:
    """Its matrix and range. Where it states none, readers take standard definition's."""
    matrix = Colorspace.ITU601 if frame.colorspace in _STANDARD_MATRICES else frame.colorspace
    return matrix, frame.color_range or ColorRange.MPEG


def in_one_range(pictures: list[av.VideoFrame]) -> list[av.VideoFrame]:
    """A stored clip states one matrix and range. If these differ in theirs, all get the full range, which is finer."""
    if len(set(map(colours_of, pictures))) == 1:
        return pictures
    in_rgb = (picture.reformat(format="rgb24", threads=1) for picture in pictures)
    return [_as_yuv(picture, ColorRange.JPEG) for picture in in_rgb]


def _as_yuv(frame: av.VideoFrame, colour_range: ColorRange) -> av.VideoFrame:
    return frame.reformat(format="yuv444p", dst_colorspace=Colorspace.ITU601, dst_color_range=colour_range, threads=1)


def deep_format(frame: av.VideoFrame) -> str | None:
    """The format that holds all its bits, if 8 may lose its content. Colour of 10 or 12 bits is ordinary video."""
    first, *others = frame.format.components
    return (DEEP_COLOUR if others else DEEP_GREY) if first.bits > (12 if others else 8) else None


def orientation_of(frame: av.VideoFrame) -> tuple[int, ...]:
    """The signs of the display matrix's rotating part, row by row."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    turning = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    return tuple(round(value / max(abs(turning).max(), 1)) for value in turning)


def as_arrays(pictures: Iterable[av.VideoFrame]) -> np.ndarray:
    """(T, H, W, 3) uint8 RGB."""
    scaler = VideoReformatter()
    return np.stack([scaler.reformat(picture, format="rgb24", threads=1).to_ndarray() for picture in pictures])


def _planes_of(frame: av.VideoFrame) -> list[np.ndarray]:
    if frame.format.name not in PLAIN_FORMATS:
        return [frame.to_ndarray(format="rgb24", threads=1)]
    planes: Iterable[Any] = frame.planes  # Their stubs do not say that they are buffers.
    return [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in planes]


def content_of(pictures: Iterable[av.VideoFrame]) -> str:
    """The same whatever the container."""
    digest = hashlib.sha256()
    for picture in pictures:
        for plane in _planes_of(picture):
            digest.update(np.ascontiguousarray(plane).data)
    return digest.hexdigest()[:32]
