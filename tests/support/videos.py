"""Real video files for tests, and an independent decode of them."""

import shutil
from io import BytesIO

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.spans import WHOLE
from acan_data.video.containers import _ANY_METADATA
from acan_data.video.footage import Footage, decoding_explained
from acan_data.video.ingest import ingest_spans
from acan_data.video.scaling import DEFAULT_SCALING
from acan_data.video.survey import survey


def pictures(count=24, height=48, width=64, seed=0):
    """Smooth, asymmetric frames that all differ from each other."""
    y, x = np.mgrid[:height, :width]
    phases = np.random.default_rng(seed).uniform(0, 6, 3)
    frames = [
        np.stack([np.sin(x / 9 + y / (11 + 5 * c) + t * (0.35 + c / 17) + phases[c]) for c in range(3)], -1)
        for t in range(count)
    ]
    return (np.stack(frames) * 70 + 90 + (y * 60 / height)[..., None]).astype(np.uint8)


def write_video(path, frames=None, codec="libx264", pixel_format="yuv420p", options=None, times=None, **setup):
    frames = pictures() if frames is None else frames
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=setup.get("container_options")) as container:
        stream = container.add_stream(codec, 30, options or {})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *frames.shape[1:3], pixel_format
        setup.get("configure", lambda stream: None)(stream)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame = frame.reformat(format=pixel_format, **setup.get("conversion", {}))
            frame.pts = number if times is None else times[number]
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def decode_all(video):
    with av.open(BytesIO(video) if isinstance(video, bytes) else str(video), **_ANY_METADATA) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


@decoding_explained()
def ingest(path, scaling=DEFAULT_SCALING):
    """The whole video, as a build stores a labelled one."""
    (video,) = ingest_spans(footage := Footage(path, survey(path)), [WHOLE], scaling)
    if footage.lost:
        raise VideoError(footage.remarks()[0])
    return video


def copy_tree(folder, destination, move=lambda parts: parts):
    """Copy <domain>/<split>/<class>/<video> files, each to the parts that `move` gives, or nowhere for None."""
    for video in sorted(folder.glob("*/*/*/*")):
        if parts := move(video.relative_to(folder).parts):
            destination.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(video, destination.joinpath(*parts))
    return destination


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
