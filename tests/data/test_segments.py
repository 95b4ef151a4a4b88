"""Segments of a recording, and windows of a long one."""

import math
import shutil
from itertools import pairwise

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan, refusal
from support.videos import decode_all, ingest, pictures, write_video

from acan_data import open_dataset
from acan_data.spans import WHOLE, Span, Windows
from acan_data.store.recutting import recut
from acan_data.video import pieces as cutting
from acan_data.video.decode import decode_frames
from acan_data.video.footage import Footage
from acan_data.video.ingest import ingest_spans
from acan_data.video.scaling import Scaling
from acan_data.video.survey import survey


def cut(path, *spans):
    return {video.span: decode_all(video.mp4) for video in ingest_spans(Footage(path, survey(path)), spans, Scaling())}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("late.mkv", {"times": range(72_000, 72_090)}),
        ("late.ts", {"times": range(2**33 // 3000 - 40, 2**33 // 3000 + 50)}),
        ("b-frames.avi", {"codec": "mpeg4", "options": {"bf": "2"}}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("few times.mpg", {"options": {"crf": "45"}}),
        ("bare.h264", {"options": {"x264-params": "force-cfr=1"}}),
    ],
)
def test_overlapping_segments_hold_exactly_their_frames(tmp_path, name, options):
    truth = decode_all(path := write_video(tmp_path / name, pictures(90), **options))
    assert survey(path).seconds == pytest.approx(3, abs=0.07)
    for spans in (
        [Span(0.5, 2), Span(1, 1.5), Span(2)],
        [Span(15, 60, True), Span(30, 45, True), Span(60, math.inf, True)],
    ):
        clips = cut(path, *spans)
        for span, frames in zip(spans, (truth[15:60], truth[30:45], truth[60:]), strict=True):
            assert np.array_equal(clips[span], frames)


def test_seconds_follow_a_players_clock_through_a_change_of_rate_and_a_pause(tmp_path):
    times = [*range(30), *range(30, 90, 3), *range(600, 630)]
    truth = decode_all(path := write_video(tmp_path / "motion.mkv", pictures(80), times=times))
    clips = cut(path, Span(1, 2), Span(5, 8), Span(20, 21))
    assert clips.keys() == {Span(1, 2), Span(20, 21)}
    assert np.array_equal(clips[Span(1, 2)], truth[30:40])
    assert np.array_equal(clips[Span(20, 21)], truth[50:])


def test_a_long_clip_is_thinned_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "MOST_FRAMES", 10)
    truth = decode_all(path := write_video(tmp_path / "long.webm", pictures(37), "libvpx"))
    video = ingest(path)
    assert np.array_equal(decode_frames(video.mp4, range(video.frames)), truth[::4])
    assert video.stop == pytest.approx(37 / 30, abs=0.002)


def test_windows_tile_what_they_cut_and_are_near_their_length(tmp_path):
    found = survey(path := write_video(tmp_path / "a.mp4", pictures(240, 16, 16), "mpeg4"))

    @given(st.floats(0.1, 3), st.floats(0, 2), st.floats(0.1, 6))
    def check(seconds, start, length):
        spans = [Span(start, start + length)]
        (whole,), windows = (
            list(cutting.pieces(Footage(path, found), spans, Scaling(), w)) for w in (None, Windows.of(seconds))
        )
        assert (windows[0].start, windows[-1].stop) == (whole.start, whole.stop)
        assert all(earlier.stop == later.start for earlier, later in pairwise(windows))
        assert len(windows) == 1 or all(0.5 * seconds - 0.04 < each.seconds < 1.5 * seconds + 0.04 for each in windows)
        assert [frame.pts for each in windows for frame in each.pictures] == [frame.pts for frame in whole.pictures]

    check()


def test_what_is_no_longer_than_a_labelled_clip_stays_whole():
    windows = Windows.like([2, 3, 3, 12])
    assert (windows.length_for(WHOLE, 12, 0.04), windows.length_for(WHOLE, 50, 0.04)) == (None, 3)


def test_a_list_gives_its_segments_and_a_long_recording_its_events_or_windows(tmp_path):
    day = decode_all(write_video(tmp_path / "day.mp4", pictures(120)))
    night = decode_all(write_video(tmp_path / "night/camera.mkv", pictures(130, seed=1)))
    write_video(tmp_path / "night/short.mp4", pictures(40, seed=2))
    (tmp_path / "day.csv").write_text("video,Start (s),End (s),action\nday.mp4,0,1,jump\nday.mp4,0:02.5,0:03.5,walk\n")
    build = "build", "custom", f"--domain=day={tmp_path}/day.csv", f"--domain=night={tmp_path}/night", "--out"
    acan(*build, tmp_path / "data")
    acan("verify", tmp_path / "data")
    rows = [row for name in ("day", "night") for row in datasets.load_dataset(str(tmp_path / "data"), name)["train"]]
    clips = {row["json"]["name"]: (row["cls"], decode_all(row["mp4"]["bytes"])) for row in rows}
    assert len(clips.pop("short.mp4")[1]) == 40
    meant = {"day.mp4@0.00-1.00": (0, day[:30]), "day.mp4@2.50-3.50": (1, day[75:105])}
    np.testing.assert_equal(clips, meant | {"camera.mkv@0.00-4.33": (-1, night)})  # All of it moves.

    acan(*build, tmp_path / "data", "--window", 1)
    split = open_dataset(tmp_path / "data").split("night", "train")
    windows = {entry.name: decode_all(split.read(at)) for at, entry in enumerate(split.entries) if entry.recording}
    meant = {f"camera.mkv@{n}.00-{n + 1}.00": night[30 * n : 30 * n + 30] for n in range(3)}
    np.testing.assert_equal(windows, meant | {"camera.mkv@3.00-4.33": night[90:]})

    acan(*build, tmp_path / "data", "--window", 0.5)
    assert sorted(open_dataset(tmp_path / "data").split("day", "train").labels) == [0, 0, 1, 1]
    with (tmp_path / "day.csv").open("a") as table:
        table.write("day.mp4,60,90,walk\n")
    assert "seconds 60 to 90 (day/train) holds no frame or runs past" in refusal(*build, tmp_path / "data")


def test_windows_of_a_recording_are_not_trained_on_while_a_copy_of_it_is_scored(tmp_path):
    write_video(tmp_path / "videos/day/jump/a.mp4", pictures(6))
    write_video(tmp_path / "videos/day/jump/b.mp4", pictures(6, seed=2))
    recording = write_video(tmp_path / "videos/night/train/camera.mp4", pictures(90, seed=1))
    shutil.copy(recording, write_video(tmp_path / "videos/night/test/jump/renamed.mp4"))
    assert "in one split" in refusal("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_stored_windows_are_cut_anew_into_those_that_a_build_of_that_length_has(tmp_path, seconds):
    write_video(tmp_path / "night/camera.mkv", pictures(190, 16, 16))
    for length in (1, seconds):
        acan("build", "custom", f"--domain=night={tmp_path}/night", "--window", length, "--out", tmp_path / str(length))
    stored, built = (open_dataset(tmp_path / str(length)).split("night", "train") for length in (1, seconds))
    anew = recut(stored, Windows.of(1), Windows.of(seconds))
    clips = ({name: decode_all(split.read(at)) for at, name in enumerate(split.names)} for split in (anew, built))
    np.testing.assert_equal(*clips)
