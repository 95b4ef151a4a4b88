"""The second view of a clip: of fixed duration, and where the video moves most."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.videos import write_video

import acan_data
from acan_data.loading.clips import Clips
from acan_data.loading.files import FileReader
from acan_data.loading.order import Pick
from acan_data.loading.views import ClipShape, scoring_views
from acan_data.spans import Pace, Windows
from acan_data.video.scaling import Scaling

SHAPE = ClipShape(16, 48, "whole", framing="whole", timed_view=1.3)


def scene(frames, moving, seed=0, flicker=0):
    """A noisy room that a square crosses during the frames `moving`. Red and blue spell each frame's number."""
    rng = np.random.default_rng(seed)
    video = rng.normal(60, 4, (frames, 48, 48, 3)) + rng.normal(0, flicker, (frames, 1, 1, 1))
    for frame in moving:
        left = (frame - moving.start) * 38 // len(moving)
        video[frame, 20:30, left : left + 10] += 100
    video[..., 0], video[..., 2] = np.divmod(np.arange(frames)[:, None, None], 256)
    return torch.tensor(video.clip(0, 255).astype(np.uint8))


def numbers_in(video, rate, shape=SHAPE):
    """The numbers of the frames of each part's two views."""
    (clip,) = scoring_views(lambda at: video[at], Pace(len(video), len(video) / rate), shape, 1).long()
    return (256 * clip[0, :, 0, 0] + clip[2, :, 0, 0]).view(shape.parts, 2, shape.frames).numpy()


@given(st.sampled_from([10, 25, 60]), st.floats(0, 9.5), st.integers(0, 99))
def test_half_a_second_of_motion_in_ten_is_found_at_any_rate_and_despite_flicker(rate, start, seed):
    moving = range(int(start * rate), int(start * rate) + rate // 2)
    ((first, timed),) = numbers_in(scene(10 * rate, moving, seed, flicker=10), rate)
    assert timed[0] - 0.1 * rate <= moving.start and moving.stop <= timed[-1] + 1 + 0.1 * rate
    assert first.tolist() == SHAPE.positions(Pace(10 * rate, 10), 0.5)


@given(st.integers(1, 300), st.sampled_from([5, 25, 30, 60]), st.integers(1, 3))
def test_it_plays_at_one_speed_whatever_the_length_and_holds_the_ends_of_a_short_video(frames, rate, parts):
    shape = ClipShape(16, 48, "whole", parts, "whole", timed_view=1.3)
    for number, (_, timed) in enumerate(numbers_in(scene(frames, range(frames)), rate, shape)):
        low = frames * number // parts
        high = max(frames * (number + 1) // parts - 1, low)
        assert low <= timed.min() and timed.max() <= high
        inner = np.flatnonzero((low < timed) & (timed < high))
        assert np.ptp(timed[inner] - inner * 1.3 * rate / 16) < 1.001 if len(inner) else high - low < 0.2 * rate + 2


@pytest.mark.parametrize("frames", [12, 90, 260])
def test_a_stored_clip_and_its_file_give_the_same_views(tmp_path, frames):
    video = write_video(tmp_path / "day/a/0.mp4", scene(frames, range(frames // 2, frames // 2 + 6)).numpy())
    clips = Clips(acan_data.build({"day": tmp_path / "day"}, tmp_path / "data").split("day", "train"), SHAPE)
    excerpt, _ = FileReader(SHAPE, 2, Scaling(), Windows()).excerpts(video)
    assert clips.for_scoring(0, 2).equal(excerpt.views)
    assert clips.draw([Pick(0, np.random.default_rng(0))]).shape == (1, 1, 3, 32, 48, 48)
