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


def record(path: Path, frames: Iterator[np.ndarray], crf: int = 23, **metadata: str) -> Path:
    """As a camera would: H.264 at an ordinary quality, with a keyframe every two seconds."""
    with av.open(str(path), "w") as container:
        container.metadata.update(metadata)
        stream = container.add_stream(
            "libx264", RATE, {"preset": "veryfast", "crf": str(crf), "g": "50", "threads": "1"}
        )
        for number, frame in enumerate(frames):
            if number == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode(None))
    return path


NUISANCES = ("branch", "gusts", "rain", "screen", "counter", "pulse", "pole", "none")


def outdoors(frames: Iterator[np.ndarray], nuisance: str, seed: int = 0) -> Iterator[np.ndarray]:
    """With something that always moves. A `pulse` needs no change here: record it at a low bit rate."""
    rng = np.random.default_rng(seed)
    for number, frame in enumerate(frames):
        (height, width), time, frame = frame.shape[:2], number / RATE, frame.copy()
        if number == 0:  # The patch has 2% of the picture.
            side, light = round((0.02 * height * width) ** 0.5), max(np.quantile(frame, 0.98), 60)
            leaves, channels = (_pattern(rng, side + 8, grain, light) for grain in (4, 12))
            patch = np.s_[height // 6 : height // 6 + side, width * 3 // 4 : width * 3 // 4 + side]
        wind = (0.7 * np.sin(5 * time) + 0.3 * np.sin(11.3 * time)) * (nuisance != "gusts" or time % 13 > 8)
        if nuisance in ("branch", "gusts"):
            frame[patch] = leaves[4:-4, 4 + round(3 * wind) :][:, :side]
        elif nuisance == "screen":
            channels = _pattern(rng, side + 8, 12, light) if number % 40 == 0 else np.roll(channels, 1, 1)
            frame[patch] = channels[:side, :side]
        elif nuisance == "pole":
            frame = np.roll(frame, (round(2 * np.sin(9 * time)), round(3 * wind)), (0, 1))
        elif nuisance == "rain":
            for top, left in rng.integers((height, width), size=(height * width // 2000, 2)):
                frame[top : top + height // 30, left] = frame[top : top + height // 30, left] / 2 + light / 2
        elif nuisance == "counter":
            picture = Image.fromarray(frame)
            ImageDraw.Draw(picture).text((8, height // 2), f"{time:08.2f}", "yellow", font_size=height // 18)
            frame = np.asarray(picture)
        yield frame


def _pattern(rng: np.random.Generator, side: int, grain: int, light: float) -> np.ndarray:
    coarse = Image.fromarray(rng.integers(light, size=(side // grain + 1,) * 2, dtype=np.uint8))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC).convert("RGB"))


def set_into(scene: np.ndarray, frames: Iterator[np.ndarray], left: int, top: int) -> Iterator[np.ndarray]:
    """Each frame as one part of a wide, still scene."""
    for frame in frames:
        wide = scene.copy()
        wide[top : top + len(frame), left : left + frame.shape[1]] = frame
        yield wide


def with_noise(frames: Iterator[np.ndarray], noise: float, seed: int = 0) -> Iterator[np.ndarray]:
    rng, grain = np.random.default_rng(seed), np.zeros(0)
    for frame in frames:
        grain = grain if grain.size else (noise * rng.standard_normal(2 * frame.size)).round().astype(np.int16)
        fresh = grain[rng.integers(frame.size) :][: frame.size].reshape(frame.shape)
        yield (fresh + frame).clip(0, 255).astype(np.uint8)
