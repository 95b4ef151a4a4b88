"""One pass by PyAV over a video's frames, which is the truth about them and about when each is shown."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from acan_data.errors import VideoError
from acan_data.video import containers, stills
from acan_data.video.survey import Survey


@contextmanager
def decoding_explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise VideoError("does not exist") from None
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"cannot be decoded ({error.strerror})") from None
    except VideoError:
        raise
    except Exception as error:  # Odd files make the decoders fail in odd ways, and each is that one file's fault.
        raise VideoError(f"cannot be decoded ({type(error).__name__}: {error})") from None


def timed_frames(video: Path | bytes, found: Survey) -> Iterator[tuple[av.VideoFrame, float]]:
    """Each frame with its seconds from the first, as a player would show them."""
    clock, origin = -found.step, math.inf
    for frame, stamp in _stamped(video, found):
        gap = 0 if stamp is None else stamp - origin - clock
        clock += gap if 1e-9 < gap <= found.longest_pause else found.step
        origin = origin if stamp is None else stamp - clock
        yield frame, clock
    if clock < 0:
        raise VideoError("has no frames")


def _stamped(video: Path | bytes, found: Survey) -> Iterator[tuple[av.VideoFrame, float | None]]:
    if isinstance(video, Path) and video.is_dir():
        yield from ((frame, None) for frame in stills.frames(video))
        return
    with containers.open_video(video) as container:
        stream = containers.video_track(container, found.track)
        if found.has_a_seam:
            stream.codec_context.options = {"err_detect": "explode"}  # Or the decoder would paper over a loss.
        for frame in containers.frames(container, stream):
            if found.has_a_seam and frame.is_corrupt:
                raise VideoError("is cut off or damaged")
            stamp = frame.dts if container.format.name == "avi" else frame.pts  # AVI has no display times.
            yield frame, None if stamp is None else float(stamp * (stream.time_base or 0))
