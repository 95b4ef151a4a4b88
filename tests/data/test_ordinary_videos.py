"""Files as recorders, editors and converters leave them."""

import os
from fractions import Fraction

import av
import numpy as np
import pytest
from support.reference import SHARED, needs_shared
from support.videos import decode_all, ingest, pictures, write_video

from acan_data.errors import VideoError
from acan_data.sources.discovery import is_video
from acan_data.system.parallel import parallel_map
from acan_data.video import containers
from acan_data.video import ingest as ingesting
from acan_data.video.decode import decode_frames

CODECS = {
    "mkv": "libx264",
    "mp4": "libx264",
    "ts": "libx264",
    "flv": "flv",
    "wmv": "wmv2",
    "nut": "mpeg4",
    "avi": "mpeg4",
}


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts", "flv", "wmv", "nut"])
@pytest.mark.parametrize("times", [range(72_000, 72_020), range(0, 600, 30)], ids=["late start", "low rate"])
def test_a_clock_decides_neither_length_nor_damage(tmp_path, suffix, times):
    assert ingest(write_video(tmp_path / f"clip.{suffix}", pictures(20), CODECS[suffix], times=times)).frames == 20


@pytest.mark.parametrize("second_start", [0, 20, 30 * 3600 * 5, 2**33 // 3000 - 50])
@pytest.mark.parametrize("track_number", ["256", "300"])
def test_joined_segments_are_whole_wherever_the_second_clock_starts_or_wraps(tmp_path, second_start, track_number):
    first = write_video(tmp_path / "1.ts", pictures(21))
    options = {"times": range(second_start, second_start + 21), "container_options": {"mpegts_start_pid": track_number}}
    second = write_video(tmp_path / "2.ts", pictures(21, seed=1), **options)
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    stored = decode_all(ingest(tmp_path / "joined.ts").mp4)
    assert len(stored) == (42 if track_number == "256" else 41)
    assert np.array_equal(stored[:10], decode_all(first)[:10])
    assert np.array_equal(stored[-21:], decode_all(second))


@pytest.mark.parametrize("where", [0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
def test_a_transport_stream_that_lost_packets_is_still_damaged(tmp_path, where):
    noise = np.random.default_rng(0).integers(256, size=(10, 96, 128, 3), dtype=np.uint8)
    content = write_video(tmp_path / "clip.ts", noise).read_bytes()
    lost = 188 * int(where * len(content) / 188)
    (tmp_path / "clip.ts").write_bytes(content[:lost] + content[lost + 3 * 188 :])
    with pytest.raises(VideoError, match=r"damaged|cannot be decoded"):
        ingest(tmp_path / "clip.ts")


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "flv", "wmv", "avi"])
@pytest.mark.parametrize("ending", ["cut", "cut between packets", "zeros"])
def test_a_file_that_is_really_cut_off_is_caught_at_any_start_or_rate(tmp_path, suffix, ending):
    times = range(0, 900, 10) if suffix in ("avi", "wmv") else range(9000, 9900, 10)
    options = {"movflags": "faststart"} if suffix == "mp4" else None
    path = write_video(
        tmp_path / f"clip.{suffix}", pictures(90), CODECS[suffix], times=times, container_options=options
    )
    with av.open(path) as container:
        end = [packet.pos for packet in container.demux() if packet.size][60] + (ending != "cut between packets") * 20
    content = path.read_bytes()
    path.write_bytes(content[:end].ljust(len(content) if ending == "zeros" else 0, b"\0"))
    with pytest.raises(VideoError, match=r"cut off|cannot be decoded"):
        ingest(path)


@pytest.mark.parametrize("shape", [Fraction(2), Fraction(3, 4)])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_pixels_become_square(tmp_path, codec, shape):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = shape

    video = ingest(write_video(tmp_path / "clip.mp4", codec=codec, configure=configure))
    assert (video.height, video.width) == (48, 64 * shape)


@pytest.mark.parametrize(("matrix", "colour_range"), [(5, 2), (1, 1), (1, 2)])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_training_sees_the_colours_that_the_container_states(tmp_path, codec, matrix, colour_range):
    def configure(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, colour_range

    frames = np.tile(np.array([[12, 12, 12], [200, 40, 90]], np.uint8).repeat(32, 0), (6, 48, 1, 1))
    conversion = {"dst_colorspace": matrix, "dst_color_range": colour_range}
    path = write_video(tmp_path / "clip.mkv", frames, codec, configure=configure, conversion=conversion)
    seen = decode_frames(ingest(path).mp4, [3])[0, 20, [10, 50]]
    assert np.abs(seen.astype(int) - frames[3, 20, [10, 50]]).max() <= 4


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("other", [(1, 96, 128), (3, 96, 128), (24, 16, 32)], ids=["cover", "thumbnails", "preview"])
def test_the_video_is_found_behind_another_track(tmp_path, suffix, other):
    with av.open(tmp_path / f"clip.{suffix}", "w") as container:
        tracks = {
            container.add_stream("mpeg4", 30, height=h, width=w): pictures(n, h, w) for n, h, w in (other, (24, 48, 64))
        }
        for stream, frames in tracks.items():
            for picture in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            container.mux(stream.encode(None))
    video = ingest(tmp_path / f"clip.{suffix}")
    assert (video.frames, video.height, video.width) == (24, 48, 64)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("clip.gif", "gif", "rgb8"),
        ("clip.h264", "libx264", "yuv420p"),
        ("clip.hevc", "libx265", "yuv420p"),
        ("clip.m2v", "mpeg2video", "yuv420p"),
        ("clip.mjpeg", "mjpeg", "yuvj420p"),
        ("clip.y4m", "rawvideo", "yuv420p"),
        ("clip.ivf", "libvpx", "yuv420p"),
        ("clip.apng", "apng", "rgb24"),
    ],
)
def test_any_container_that_holds_its_own_video_is_read(tmp_path, name, codec, pixel_format):
    path = write_video(tmp_path / name, codec=codec, pixel_format=pixel_format)
    assert is_video(path)
    assert ingest(path).frames == 24


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile {name}\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_opens_nothing_even_if_its_format_were_allowed(tmp_path, mirror, monkeypatch, text, listed):
    if listed:
        monkeypatch.setitem(containers._OPTIONS, "format_whitelist", "concat,hls,mpegts")
    mirror.files["other.ts"] = write_video(tmp_path / "other.ts").read_bytes()
    (tmp_path / "list.m3u8").write_text(text.format(name="other.ts", url=f"{mirror.url}/other.ts"))
    with pytest.raises(VideoError, match="cannot be decoded"):
        ingest(tmp_path / "list.m3u8")
    assert mirror.ranges == []


def test_a_photo_is_no_video(tmp_path):
    with pytest.raises(VideoError, match="still picture"):
        ingest(write_video(tmp_path / "photo.gif", pictures(1), "gif", "rgb8"))


def test_any_exception_is_that_one_files_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(ingesting, "scan", lambda footage: {}[footage])
    with pytest.raises(VideoError, match="KeyError"):
        ingest(write_video(tmp_path / "clip.mp4"))


def halve_or_die(number):
    return os._exit(1) if number == 3 else number / 2


def test_an_item_that_kills_its_worker_is_found_and_the_rest_are_done():
    assert parallel_map(halve_or_die, range(6), "", lambda number: "died") == [0, 0.5, 1, "died", 2, 2.5]


@needs_shared
@pytest.mark.parametrize(
    ("name", "frames"),
    {"late-sound.mpg": 400, "late-start.mkv": 25, "joined.ts": 42, "camera.dav": 20, "cover-first.mp4": 20}.items(),
)
def test_the_reported_files(name, frames):
    assert is_video(SHARED / "inputs" / name)
    assert ingest(SHARED / "inputs" / name).frames == frames
