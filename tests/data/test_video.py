import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.reference import SHARED, needs_shared
from support.videos import decode_all, ingest, pictures, write_video

from acan_data.errors import VideoError
from acan_data.video import survey as limits
from acan_data.video.decode import decode_frames
from acan_data.video.scaling import Scaling
from acan_data.video.scan import Scan
from acan_data.video.seeks import _probes, as_rgb, check_copy, open_reader


def assert_seeks_are_exact(video, truth, in_decord=0.01):
    assert len(open_reader(video.mp4)) == video.frames == len(truth)
    for position in {*np.random.default_rng(0).integers(len(truth), size=10).tolist(), 0, len(truth) - 1}:
        assert np.array_equal(decode_frames(video.mp4, [position])[0], truth[position])
        error = np.abs(as_rgb(open_reader(video.mp4)[position]).astype(np.int16) - truth[position])
        assert error.mean() < in_decord  # decord's older FFmpeg rounds a few pixels differently.


@needs_shared
@pytest.mark.parametrize(
    "path",
    [*sorted(SHARED.glob("samples/*/*")), *sorted(SHARED.glob("clips/*/*/*/*"))[::30]],
    ids=lambda path: path.name[-24:],
)
def test_benchmark_clips_keep_their_pixels_and_seek_exactly(path):
    video, truth = ingest(path), decode_all(path)
    assert not video.reencoded
    assert np.array_equal(decode_all(video.mp4), truth)
    assert_seeks_are_exact(video, truth)


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_b_frames_in_avi_are_copied_with_exact_seeks(tmp_path, codec):
    path = write_video(tmp_path / "clip.avi", pictures(50), codec, options={"bf": "2", "g": "12"})
    video = ingest(path)
    assert_seeks_are_exact(video, decode_all(video.mp4))
    assert np.abs(decode_all(video.mp4).astype(int) - decode_all(path)).mean() < 1


@needs_shared
def test_a_file_that_seeks_wrongly_does_not_pass_for_a_copy():
    path = min(SHARED.glob("samples/hmdb51_org/*"))
    with pytest.raises(VideoError, match="wrong frame after a seek"):
        check_copy(path.read_bytes(), Scan(len(open_reader(path.read_bytes())), 1, True, "", {}))


@given(st.integers(1, 60), st.sets(st.integers(0, 59)))
def test_a_copy_is_probed_once_on_each_side_of_every_keyframe_and_enters_each_group_by_a_seek(frames, keyframes):
    keyframes = sorted(key for key in keyframes | {0} if key < frames)
    probes = _probes(frames, keyframes)
    assert len(probes) == len(set(probes)) and set(probes) <= set(range(frames))
    assert {key + step for key in keyframes for step in (-1, 0, 1)} & set(range(frames)) <= set(probes)
    groups = np.searchsorted(keyframes, probes, "right").tolist()
    assert groups == sorted(groups, reverse=True) and frames - 1 in probes


@pytest.mark.parametrize("content", [b"", b"not a video", b"#EXTM3U\n#EXTINF:1,\nother.ts\n"])
def test_a_file_that_is_no_video_is_refused(tmp_path, content):
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(VideoError, match="cannot be decoded"):
        ingest(tmp_path / "clip.mp4")


@pytest.mark.parametrize("width", [8, 16, 24, 48, 72, 96, 100])
def test_every_width_decodes_to_the_right_pixels(tmp_path, width):
    path = write_video(tmp_path / "clip.mp4", pictures(6, 16, width))
    assert_seeks_are_exact(ingest(path), decode_all(path), in_decord=1)


def tagged(colorspace, color_range):
    def configure(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = colorspace, color_range

    return {"configure": configure, "conversion": {"dst_colorspace": colorspace, "dst_color_range": color_range}}


QUIET_X265 = {"x265-params": "log-level=none:keyint=12"}
CAMERA_FILES = {
    "IMG_0001.MOV": {},
    "take 2 [final].v1.mkv": {},
    "camcorder.MTS": {},
    "夜のクリップ.webm": {"codec": "libvpx-vp9"},
    "hevc.mp4": {"codec": "libx265", "options": QUIET_X265},
    "av1.mp4": {"codec": "libsvtav1", "frames": pictures(30, 64, 80)},
    "open gop.mp4": {"options": {"x264-params": "open-gop=1:keyint=10:min-keyint=10:bframes=3:b-adapt=0"}},
    "edit list.mp4": {"times": range(-7, 33), "options": {"g": "15"}},
    "uneven.mp4": {"times": [3 * n // 2 for n in range(40)]},
    "uneven.mkv": {"times": [3 * n // 2 for n in range(40)]},
    "odd.webm": {"codec": "libvpx-vp9", "frames": pictures(20, 47, 65)},
    "ten bit.mov": {"codec": "libx265", "pixel_format": "yuv420p10le", "options": QUIET_X265},
    "prores.mov": {"codec": "prores", "pixel_format": "yuv422p10le"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "rgb.mov": {"codec": "png", "pixel_format": "rgb24"},
    "bt709.webm": {"codec": "libvpx-vp9", **tagged(1, 1)},
    "full range.webm": {"codec": "libvpx-vp9", **tagged(1, 2)},
    "one frame.mp4": {"frames": pictures(1)},
}


@pytest.mark.parametrize("name", CAMERA_FILES)
def test_camera_files_are_stored_whole_and_seek_exactly(tmp_path, name):
    path = write_video(tmp_path / name, **{"frames": pictures(40), **CAMERA_FILES[name]})
    video, truth = ingest(path), decode_all(path)
    assert (video.frames, video.height, video.width) == truth.shape[:3]
    assert video.reencoded or np.array_equal(decode_all(video.mp4), truth)
    for position in np.random.default_rng(0).permutation(len(truth)).tolist():
        errors = np.abs(decode_frames(video.mp4, [position]).astype(int) - truth).mean((1, 2, 3))
        assert errors.argmin() == position
        assert errors.min() < 3
    assert ingest(path).mp4 == video.mp4
    assert_seeks_are_exact(video, decode_all(video.mp4), in_decord=3 if video.reencoded else 0.5)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("mpeg4", {"bf": "2", "g": "9"}),
        ("libx264", {"x264-params": "keyint=12:bframes=5:b-adapt=0:b-pyramid=normal:ref=4"}),
        ("libx264", CAMERA_FILES["open gop.mp4"]["options"]),
        ("libvpx", {}),
    ],
)
def test_any_choice_of_frames_is_read_exactly(tmp_path, codec, options):
    mp4 = ingest(write_video(tmp_path / "clip.mkv", pictures(60), codec, options=options)).mp4
    truth = decode_all(mp4)

    @given(st.lists(st.integers(0, 59), min_size=1, max_size=12))
    def check(positions):
        assert np.array_equal(decode_frames(mp4, positions), truth[positions])

    check()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotated_video_is_stored_upright(tmp_path, degrees, mirrored):
    path = write_video(tmp_path / "phone.mov", configure=lambda stream: stream.set_display_rotation(degrees, mirrored))
    upright = np.rot90(decode_all(path), degrees // 90, axes=(1, 2))[:, :, :: -1 if mirrored else 1]
    assert np.abs(decode_frames(ingest(path).mp4, range(24)).astype(int) - upright).mean() < 2


def test_large_video_is_scaled_down(tmp_path):
    video = ingest(write_video(tmp_path / "large.mp4", pictures(3, 96, 170)), Scaling.to(48))
    assert (video.height, video.width, video.reencoded) == (48, 84, True)
    sides = [ingest(write_video(tmp_path / "a.mp4", pictures(1, side, 800), "mpeg4")).height for side in (576, 578)]
    assert sides == [576, 256]


@needs_shared
def test_scaling_down_loses_nothing_more_of_a_dark_clip():
    stored = decode_all(ingest(path := min(SHARED.glob("clips/arid/*/*/*")), Scaling.to(180)).mp4)
    with av.open(path) as container:
        frames = (frame.reformat(240, 180, interpolation="BICUBIC") for frame in container.decode(video=0))
        assert np.array_equal(stored, [frame.to_ndarray(format="rgb24") for frame in frames])


@pytest.mark.parametrize("kept", [0.5, 0.8])
@pytest.mark.parametrize("name", ["clip.avi", "clip.mp4", "clip.mov", "clip.mkv"])
def test_a_cut_off_video_is_broken(tmp_path, name, kept):
    faststart = {"movflags": "faststart"} if name == "clip.mp4" else None
    path = write_video(tmp_path / name, pictures(90), "mpeg4", container_options=faststart)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(VideoError, match=r"cut off|cannot be decoded"):
        ingest(path)


def test_videos_past_the_limits_are_refused(tmp_path):
    with (tmp_path / "huge.mp4").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    write_video(tmp_path / "long.mkv", pictures(27), "libvpx", times=range(0, 27 * 108_000, 107_000))
    write_video(tmp_path / "wide.mp4", pictures(1, 16, limits.MAX_SIDE + 16))
    for name, limit in (("huge.mp4", "512 GiB"), ("long.mkv", "25 hours"), ("wide.mp4", "8192 pixels")):
        with pytest.raises(VideoError, match=limit):
            ingest(tmp_path / name)
