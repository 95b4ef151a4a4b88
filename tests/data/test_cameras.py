"""Recordings that pause, idle, are damaged or hold unusual pictures."""

import math
import subprocess
import sys
from itertools import pairwise

import av
import numpy as np
import pytest
from support.commands import acan, refusal, run_command
from support.reference import SHARED, needs_shared
from support.videos import decode_all, ingest, pictures, write_video

from acan_data import open_dataset
from acan_data.errors import VideoError
from acan_data.spans import WHOLE, Span, Windows
from acan_data.video.decode import decode_frames
from acan_data.video.footage import Footage
from acan_data.video.pieces import pieces
from acan_data.video.scaling import Scaling
from acan_data.video.survey import survey

CODECS = {"mkv": "libx264", "mp4": "libx264", "ts": "libx264", "mts": "libx264", "flv": "flv", "mpg": "mpeg2video"}
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}


def windows_of(path, seconds):
    footage = Footage(path, survey(path))
    return [(piece.start, piece.stop) for piece in pieces(footage, [WHOLE], Scaling(), Windows.of(seconds))], footage


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("resumes", [7, 100, 7200])
def test_a_pause_is_time_and_no_window_spans_it(tmp_path, suffix, resumes):
    times, options = [*range(60), *range(30 * resumes, 30 * resumes + 60)], {"bf": "0"}
    noise = np.random.default_rng(0).integers(256, size=(120, 64, 64, 3), dtype=np.uint8)
    path = write_video(tmp_path / f"a.{suffix}", noise, CODECS[suffix], options=options, times=times)
    windows, footage = windows_of(path, 1)
    np.testing.assert_allclose(windows, [(start, start + 1) for start in (0, 1, resumes, resumes + 1)], atol=0.1)
    assert not footage.lost
    assert (video := ingest(path)).stop - video.paused == pytest.approx(4, abs=0.1)


def test_a_pause_among_reordered_frames_is_time_too(tmp_path):
    times = [*range(31), *range(3000, 3029)]
    path = write_video(tmp_path / "a.ts", pictures(60), options={"x264-params": "bframes=3:b-adapt=0"}, times=times)
    assert [shown.start for shown in Footage(path, survey(path))] == pytest.approx(np.divide(times, 30))


@pytest.mark.parametrize("second_start", [0, 150, 30 * 3600 * 5])
def test_no_time_passes_at_a_join(tmp_path, second_start):
    first = write_video(tmp_path / "1.ts", pictures(31))
    second = write_video(tmp_path / "2.ts", pictures(29, seed=1), times=range(second_start, second_start + 29))
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    windows, footage = windows_of(tmp_path / "joined.ts", 1)
    assert (windows, footage.lost) == ([(0, 1), (1, 2)], [])


@pytest.mark.parametrize(("idle_step", "busy_frames"), [(30, 60), (150, 60), (30, 6)])
def test_a_camera_that_idles_shows_each_thing_for_as_long_as_it_lasted(tmp_path, idle_step, busy_frames):
    times = [*range(0, 8 * idle_step, idle_step), *range(8 * idle_step, 8 * idle_step + busy_frames)]
    frames = np.array([np.full((16, 16, 3), 50 if number < 8 else 200, np.uint8) for number in range(len(times))])
    path = write_video(tmp_path / "a.mkv", frames, times=times)
    is_idle = decode_all(ingest(path).mp4).mean((1, 2, 3)) < 100
    assert is_idle.mean() == pytest.approx(8 * idle_step / (8 * idle_step + busy_frames), abs=0.03)
    assert all(earlier[1] == later[0] for earlier, later in pairwise(windows_of(path, 2)[0]))


def test_a_dropped_frame_or_two_change_nothing(tmp_path):
    path = write_video(tmp_path / "a.mp4", pictures(58), times=[n for n in range(60) if n not in (20, 41)])
    assert np.array_equal(decode_all(ingest(path).mp4), decode_all(path))


def damaged(path, filling):
    content = path.read_bytes()
    start, stop = 2 * len(content) // 5, 3 * len(content) // 5
    middle = {"zeros": bytes(stop - start), "noise": np.random.default_rng(0).bytes(stop - start)}
    path.with_stem("damaged").write_bytes(content[:start] + middle[filling] + content[stop:])
    return path.with_stem("damaged")


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [*CODECS.items(), ("webm", "libvpx"), ("avi", "mpeg4"), ("avi", "libx264"), ("mov", "mpeg4")],
)
def test_all_that_decodes_keeps_its_true_time_and_the_rest_is_named(tmp_path, suffix, codec, filling):
    rough = pictures(300, 64, 96) + np.random.default_rng(0).integers(30, size=(300, 64, 96, 1), dtype=np.uint8)
    truth = decode_all(path := write_video(tmp_path / f"a.{suffix}", rough, codec, options={"g": "10", "bf": "0"}))
    footage = Footage(path := damaged(path, filling), survey(path))
    shown = {round(30 * each.start): each.frame.to_ndarray(format="rgb24") for each in footage}
    assert len(shown) > 190
    assert sum(not np.array_equal(frame, truth[number]) for number, frame in shown.items()) <= 1
    named = {
        number for number in range(300) for loss in footage.lost if loss.start - 0.02 < number / 30 < loss.stop - 0.02
    }
    assert named == set(range(300)) - shown.keys()


@pytest.mark.parametrize(
    ("name", "options"), [("a.mkv", None), ("a.mp4", FRAGMENTED), ("a.avi", None), ("a.flv", None)]
)
def test_a_recording_cut_by_a_power_failure_gives_its_first_part(tmp_path, name, options):
    path = write_video(tmp_path / name, pictures(90), options={"g": "10", "bf": "0"}, container_options=options)
    with av.open(path) as container:
        end = [packet.pos + packet.size // 2 for packet in container.demux() if packet.size][60]
    path.write_bytes(path.read_bytes()[:end])
    assert len(list(footage := Footage(path, survey(path)))) == 60
    assert footage.lost == [Span(2, math.inf)]


def test_a_fragmented_mp4_does_not_end_at_its_damage_in_silence(tmp_path):
    path = write_video(tmp_path / "a.mp4", pictures(300), options={"g": "10"}, container_options=FRAGMENTED)
    shown = list(footage := Footage(path := damaged(path, "zeros"), survey(path)))
    assert footage.lost[0].start == pytest.approx(4, abs=0.5)
    assert footage.lost[-1].stop == math.inf or shown[-1].stop == pytest.approx(10)


def test_a_build_uses_a_damaged_recording_but_refuses_a_label_on_what_is_lost(tmp_path):
    path = damaged(write_video(tmp_path / "a.mkv", pictures(300), options={"g": "10"}), "zeros")
    build = "build", "custom", f"--domain=night={tmp_path}/list.csv", "--window", 1, "--out", tmp_path / "data"
    (tmp_path / "list.csv").write_text(f"path\n{path}\n")
    code, _, logged = run_command(*build)
    assert (code, logged.count("damaged.mkv is damaged, and seconds")) == (0, 1)
    assert max(entry.stop for entry in open_dataset(tmp_path / "data").split("night", "train").entries) == 10
    (tmp_path / "list.csv").write_text(f"path,start,stop,label\n{path},1,2,a\n{path},8,9,b\n")
    acan(*build)
    for row in ("3,5,a", ",,a"):
        (tmp_path / "list.csv").write_text(f"path,start,stop,label\n{path},{row}\n")
        assert "is damaged" in refusal(*build)


@pytest.mark.parametrize(("pixel_format", "floor"), [("gray16le", 7900), ("gray12le", 2000), ("yuv444p16le", 7900)])
def test_a_thermal_scene_fills_the_grey_scale(tmp_path, pixel_format, floor):
    counts = np.full((48, 64), floor, np.uint16)
    counts[10:30, 10:30] += 150
    planes = [counts] if pixel_format.startswith("gray") else [counts, *np.full((2, 48, 64), 2**15, np.uint16)]
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, height=48, width=64, pix_fmt=pixel_format)
        for _ in range(5):
            frame = av.VideoFrame(64, 48, pixel_format)
            for plane, values in zip(frame.planes, planes, strict=True):
                plane.update(values.tobytes())
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    seen = decode_frames(ingest(tmp_path / "a.mkv").mp4, [2])[0].astype(int)
    assert (seen[20, 20] - seen[40, 50]).min() > 200


@pytest.mark.parametrize("ranges", [(1, 2), (2, 1)])
def test_a_change_of_colour_range_changes_no_grey(tmp_path, ranges):
    def segment(colour_range):
        def configure(stream):
            stream.codec_context.color_range = colour_range

        options = {"configure": configure, "conversion": {"dst_color_range": colour_range}, "options": {"qp": "1"}}
        return write_video(tmp_path / "part.ts", np.full((9, 48, 64, 3), 12, np.uint8), **options).read_bytes()

    (tmp_path / "a.ts").write_bytes(b"".join(map(segment, ranges)))
    assert abs(decode_frames(ingest(tmp_path / "a.ts").mp4, range(18)).astype(int) - 12).max() <= 3


def test_a_title_in_another_encoding_is_no_error(tmp_path):
    content = write_video(tmp_path / "a.avi", codec="mpeg4").read_bytes()
    (tmp_path / "a.avi").write_bytes(content.replace(b"Lavf", b"\xe9\xe8vf", 1))
    assert ingest(tmp_path / "a.avi").frames == 24


@needs_shared
@pytest.mark.parametrize(
    ("name", "stretches", "remark"),
    [
        ("paused.ts", [(0, 8), (38, 46)], ""),
        ("paused-two-hours.mkv", [(0, 8), (7200, 7208)], ""),
        ("damaged-middle.mkv", [(0, 23.2), (41.1, 60)], "seconds 23.2 to 41.1 are lost"),
        ("damaged-middle.ts", [(0, 21.8), (39.7, 60)], "seconds 21.8 to 39.7 are lost"),
        ("unfinished.mp4", [(0, 17.5)], "cut off"),
        ("two-lenses.mkv", [(0, 1.2)], "has 2 video tracks"),
    ],
)
def test_the_reported_files(name, stretches, remark):
    windows, footage = windows_of(SHARED / "inputs/cameras" / name, 2)
    edges = [edge for window in windows for edge in window]
    assert [edge for edge in edges if edges.count(edge) == 1] == [edge for stretch in stretches for edge in stretch]
    assert [remark in text for text in footage.remarks()] == [True] * bool(remark)


def test_a_segment_that_begins_between_keyframes_counts_from_its_first_picture(tmp_path):
    path = write_video(tmp_path / "a.ts", pictures(90), options={"g": "30", "bf": "0", "sc_threshold": "0"})
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux() if packet.size][10]
    truth, content = decode_all(path), path.read_bytes()
    path.write_bytes(content[: 3 * 188] + content[start:])
    assert np.array_equal(decode_all(ingest(path).mp4), truth[30:])
    assert windows_of(path, 1)[0] == [(0, 1), (1, 2)]


def test_an_mp4_that_lost_its_index_says_so(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes().partition(b"moov")[0][:-100])
    with pytest.raises(VideoError, match="before its index"):
        ingest(path)


def test_decoding_in_a_thread_of_its_own_changes_no_frame_and_no_loss(tmp_path, monkeypatch):
    path = damaged(write_video(tmp_path / "a.mkv", pictures(120), options={"g": "10"}), "noise")

    def seen():
        footage = Footage(path, survey(path))
        return [(shown.start, shown.frame.to_ndarray().tobytes()) for shown in footage], footage.lost

    in_turn = seen()
    monkeypatch.setattr("acan_data.video.footage._LARGE_PICTURE", 1)
    assert in_turn[1] and seen() == in_turn


def test_a_large_video_that_is_left_half_read_does_not_block_the_exit(tmp_path):
    path = write_video(tmp_path / "a.mp4", pictures(30, 576, 720), options={"preset": "ultrafast"})
    script = "import sys, pathlib; from acan_data.video import footage, survey; path = pathlib.Path(sys.argv[1]); "
    script += "frames = iter(footage.Footage(path, survey.survey(path))); print(next(frames).start)"
    assert float(subprocess.check_output([sys.executable, "-c", script, path], timeout=60)) == 0
