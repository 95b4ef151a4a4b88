import numpy as np
import pytest
from support.reference import SHARED, needs_shared
from support.videos import decode_all, pictures, write_video

from acan_data.errors import VideoError
from acan_data.video.decode import decode_frames, open_reader
from acan_data.video.ingest import ingest


def assert_seeks_are_exact(video, truth):
    assert len(open_reader(video.mp4)) == video.frames == len(truth)
    for position in {*np.random.default_rng(0).integers(len(truth), size=10).tolist(), 0, len(truth) - 1}:
        error = np.abs(decode_frames(video.mp4, [position])[0].astype(np.int16) - truth[position])
        assert error.mean() < 0.01  # decord's older FFmpeg rounds a few pixels differently.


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


@pytest.mark.parametrize("content", [b"", b"not a video", b"#EXTM3U\n#EXTINF:1,\nother.ts\n"])
def test_a_file_that_is_no_video_is_refused(tmp_path, content):
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(VideoError, match="cannot be decoded"):
        ingest(tmp_path / "clip.mp4")


@pytest.mark.parametrize("width", [8, 16, 24, 48, 72, 96, 100])
def test_every_width_decodes_to_the_right_pixels(tmp_path, width):
    path = write_video(tmp_path / "clip.mp4", pictures(6, 16, width))
    assert_seeks_are_exact(ingest(path), decode_all(path))
