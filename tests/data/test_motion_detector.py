"""Finding events in staged recordings: what counts as motion, where it is, and which files belong together."""

from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from staged_recordings import RATE, frames_of, outdoors, record, spans, staged, with_noise
from support.reference import SHARED, needs_shared

from acan_data import AcanError
from acan_data.boxes import Box
from acan_data.spans import Windows
from acan_data.video.consecutive import footage_of, recordings_among
from acan_data.video.live import ArrayFootage
from acan_data.video.motion import events
from acan_data.video.motion.events import EventRules, events_in
from acan_data.video.motion.shake import aligned
from acan_data.video.pictures import Converter, as_arrays, upright
from acan_data.video.scaling import Scaling


def pieces_of(video, rate=RATE, region=None):
    footage = ArrayFootage(video, rate) if not hasattr(video, "suffix") else footage_of([video])
    return list(events_in(footage, EventRules(Windows(), region), Scaling()))


def stretches(video, **more):
    by_track = {}
    for piece in pieces_of(video, **more):
        by_track[piece.spot.track] = by_track.get(piece.spot.track, [piece.start])[0], piece.stop
    return sorted(by_track.values())


def scene(brightness=1.0, height=180, width=240):
    y, x = np.mgrid[:height, :width]
    grey = 90 + 50 * np.sin(x / 17) * np.cos(y / 11) + 60 * ((x // 40 + y // 60) % 2)
    return np.repeat(brightness * grey[..., None], 3, 2).astype(np.uint8)


def with_figures(background, seconds, *figures, rate=RATE):
    """Each figure is its start, its stop, its top, its first left, its pixels a second, its height and its grey."""
    for time in np.arange(0, seconds, 1 / rate):
        frame = background.copy()
        for start, stop, top, left, speed, height, grey in figures:
            if start <= time < stop:
                frame[top : top + height, round(left + speed * (time - start)) :][:, : height // 3 + 1] = grey
        yield frame


@pytest.mark.parametrize("trouble", ["", "clock", "counter", "flicker", "bands", "exposure"])
@pytest.mark.parametrize("brightness", [1, 0.1])
def test_noise_light_and_clocks_are_not_motion(tmp_path, trouble, brightness):
    assert stretches(record(tmp_path / "a.mp4", staged([scene(brightness)[None]], 5, 6, trouble))) == []


@pytest.mark.parametrize("nuisance", ["branch", "gusts", "rain", "screen", "counter", "pulse", "pole"])
def test_what_always_moves_is_no_event_and_a_figure_that_crosses_it_is_one(tmp_path, nuisance):
    frames = with_noise(outdoors(with_figures(scene(), 19, (14.5, 17, 15, 100, 50, 70, 10)), nuisance), 2)
    (found,) = stretches(record(tmp_path / "a.mp4", frames, 38 if nuisance == "pulse" else 23))
    assert found == pytest.approx((14.5, 17), abs=1.1)


def test_a_road_that_is_always_busy_stays_an_event():
    cars = [(start, start + 2.4, 70, 0, 95, 60, 10) for start in np.arange(0, 25, 0.9)]
    assert sum(stop - start for start, stop in stretches(with_figures(scene(), 25, *cars))) > 23


@pytest.mark.parametrize(
    ("brightness", "height", "contrast", "repeats"), [(1, 8, 50, 1), (0.1, 40, 6, 1), (1, 60, 50, 25)]
)
def test_a_far_a_faint_and_a_jerky_figure_are(brightness, height, contrast, repeats):
    clip = np.repeat(scene(brightness)[None], 100, 0)
    for number, frame in enumerate(clip):
        left = 10 + number // repeats * repeats * height // 30
        frame[100 : 100 + height, left : left + height // 3 + 1] += contrast
    ((start, stop),) = stretches(staged([clip], 4, 3, "clock"))
    assert (start, stop) == pytest.approx((2, 6), abs=0.5 if repeats == 1 else 2)


def test_a_white_figure_at_the_edge_and_a_fall_at_one_frame_a_second_are():
    assert len(stretches(with_figures(scene(0.2), 6, (2, 4, 1, 40, 30, 18, 255)))) == 1
    standing, lying = scene(), scene()
    standing[60:150, 100:125] = lying[130:155, 100:190] = 10
    ((start, stop),) = stretches([standing] * 6 + [lying] * 6, rate=1)
    assert start <= 5 < 6 < stop < 8


def test_two_figures_far_apart_are_two_events_with_crops_of_the_full_picture():
    figures = (1, 4, 40, 60, 10, 60, 0), (1.5, 3.5, 400, 800, -10, 60, 0)
    frames = list(with_figures(scene(1, 540, 960), 6, *figures, rate=10))
    late, early = pieces_of(frames, 10)
    for piece, (_, _, top, left, *_) in zip((early, late), figures, strict=True):
        box, pixels = Box(*piece.spot.box), as_arrays(piece.pictures)
        assert box.left - 5 <= left + 10 <= box.right and box.top <= top < top + 60 <= box.bottom < top + 100
        assert (pixels[len(pixels) // 2, ..., 0] < 5).any(1).sum() == pytest.approx(60, abs=2) and pixels.shape[1] < 180
    (only,) = pieces_of(frames, 10, Box(480, 0, 960, 540))
    assert only.spot.box == late.spot.box
    with pytest.raises(AcanError, match="960 x 540"):
        pieces_of(frames, 10, Box(1000, 0, 1200, 540))


def test_with_little_memory_an_event_keeps_its_times_and_its_pace(monkeypatch):
    frames = list(with_figures(scene(), 7, (2, 6, 60, 20, 40, 70, 0)))
    (whole,) = pieces_of(frames)
    monkeypatch.setattr(events, "_MOST_PIXELS_HELD", 30 * 180 * 240)
    (thinned,) = pieces_of(frames)
    assert (thinned.start, thinned.stop) == pytest.approx((whole.start, whole.stop), abs=0.35)
    assert len({id(picture) for picture in thinned.pictures}) <= 30


def test_the_demos_dark_and_tiny_clips_are_seen(toy_videos):
    clips = [frames_of(path, (64, 48)) for path in sorted(toy_videos.glob("night/train/*/*"))]
    assert sum(len(stretches(staged([clip], 2, 0))) == 1 for clip in clips) >= 15


@needs_shared
def test_real_night_clips_are_seen_between_stretches_of_their_own_still_scene(tmp_path):
    clips = [frames_of(path) for path in sorted(SHARED.glob("clips/arid/train/*/*"))[::12]]
    found = stretches(record(tmp_path / "a.mp4", staged(clips, 3, 3, "clock")))
    assert np.array(found) == pytest.approx(np.array(spans(clips, 3)), abs=0.8)


@given(st.integers(-4, 4), st.integers(-4, 4), st.integers(0, 9))
def test_a_shift_of_the_whole_picture_is_undone(down, across, seed):
    before = np.random.default_rng(seed).random((150, 200))
    after = np.roll(before, (down, across), (0, 1))
    assert (aligned(before, after) == after).all()


@pytest.mark.parametrize("orientation", [(1, 0, 0, 1), (0, 1, -1, 0), (0, -1, 1, 0), (-1, 0, 0, -1), (-1, 0, 0, 1)])
def test_a_box_is_turned_as_its_picture_is(orientation):
    picture = np.zeros((40, 80, 3), np.uint8)
    picture[4:12, 8:40] = 255
    turned = Converter(40, 80, orientation, "rgb24")(av.VideoFrame.from_ndarray(picture, format="rgb24")).to_ndarray()
    rows, columns = turned[..., 0].nonzero()
    found = upright(Box(0.1, 0.1, 0.5, 0.3), 80, 40, orientation)
    assert found == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))


@given(st.tuples(*[st.integers(0, 4000)] * 4), st.sampled_from([",", ", ", " ", ";"]))
def test_a_region_is_read_as_typed_or_refused(sides, separator):
    if sides[0] < sides[2] and sides[1] < sides[3]:
        assert Box.typed(separator.join(map(str, sides))) == Box.typed(sides) == sides
    else:
        with pytest.raises(AcanError, match="LEFT,TOP,RIGHT,BOTTOM"):
            Box.typed(separator.join(map(str, sides)))


@pytest.mark.parametrize(
    ("names", "seconds", "stated_step", "is_one"),
    [
        (("20260301_235955.mp4", "20260302_000005.mp4"), 10, None, True),
        (("cam1-1772402400.mp4", "cam1-1772402410.mp4"), 10, None, True),
        (("out009.mp4", "out010.mp4"), 30, None, True),
        (("a1.mp4", "a7.mp4"), 10, 10, True),
        (("22.00.00.mp4", "22.00.30.mp4"), 10, None, False),
        (("v_Walk_g01_c01.mp4", "v_Walk_g01_c02.mp4"), 10, None, False),
        (("VID_1.mp4", "VID_2.mp4"), 30, 600, False),
        (("000001.mp4", "000002.mp4"), 2, None, False),
    ],
)
def test_files_are_one_recording_only_if_one_begins_where_the_other_ends(tmp_path, names, seconds, stated_step, is_one):
    times = (datetime(2026, 3, 1) + timedelta(seconds=at * (stated_step or 0)) for at in range(2))
    tags = [{"creation_time": f"{time.isoformat()}Z"} if stated_step else {} for time in times]
    frames = [np.zeros((16, 16, 3), np.uint8)] * seconds * RATE
    paths = [record(tmp_path / name, frames, **own) for name, own in zip(names, tags, strict=True)]
    assert recordings_among(paths) == ([paths] if is_one else [paths[:1], paths[1:]])
