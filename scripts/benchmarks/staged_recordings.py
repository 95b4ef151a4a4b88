"""Staged recordings: real clips, set between stretches of their own still scene with fresh noise."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

from acan_data.video.containers import open_video

RATE = 25


def frames_of(clip: Path, size: tuple[int, int] = (320, 240)) -> np.ndarray:
    with open_video(clip) as container:
        return np.stack(
            [frame.to_ndarray(width=size[0], height=size[1], format="rgb24") for frame in container.decode(video=0)]
        )


def staged(
    clips: list[np.ndarray], rest: float, noise: float, trouble: str = "", seed: int = 0
) -> Iterator[np.ndarray]:
    """Each clip follows `rest` / 2 seconds of its first frame, and is followed by as much of its last.

    `trouble` may name a `clock`, a `counter` of frames, `flicker`, rolling `bands`, and drifting `exposure`.
    """
    rng, number = np.random.default_rng(seed), 0
    grain = noise * rng.standard_normal(4 * clips[0][0].size, np.float32)
    for clip in clips:
        for frame in [clip[0]] * round(rest * RATE / 2) + list(clip) + [clip[-1]] * round(rest * RATE / 2):
            time, gain = number / RATE, np.ones((len(frame), 1, 1), np.float32)
            gain *= 1 + 0.08 * rng.standard_normal() * ("flicker" in trouble)
            gain *= 1 + 0.1 * np.sin(np.arange(len(frame)) / 20 + 9 * time)[:, None, None] * ("bands" in trouble)
            gain *= 1 + (0.3 * np.sin(time) + 0.4 * (time % 7 > 3.5)) * ("exposure" in trouble)
            fresh = grain[(start := rng.integers(3 * frame.size)) : start + frame.size].reshape(frame.shape)
            picture = Image.fromarray((frame * gain + fresh).clip(0, 255).round().astype(np.uint8))
            text = f"2026-03-01 22:{int(time // 60):02}:{int(time % 60):02}" + f".{number % RATE:02}" * (
                "counter" in trouble
            )
            if "clock" in trouble or "counter" in trouble:
                ImageDraw.Draw(picture).text((8, 6), text, "white", font_size=len(frame) // 18)
            yield np.asarray(picture)
            number += 1


def spans(clips: list[np.ndarray], rest: float) -> list[tuple[float, float]]:
    """The seconds at which each clip starts and stops."""
    half, clock, found = round(rest * RATE / 2), 0, []
    for clip in clips:
        found.append(((clock + half) / RATE, (clock + half + len(clip)) / RATE))
        clock += 2 * half + len(clip)
    return found


def record(path: Path, frames: Iterator[np.ndarray], **metadata: str) -> Path:
    """As a camera would: H.264 at an ordinary quality, with a keyframe every two seconds."""
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "crf": "23", "g": "50", "threads": "1"})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode(None))
    return path
