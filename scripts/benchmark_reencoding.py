"""How far below a clip's own variance the error of re-encoding stays. Usage: benchmark_reencoding.py VIDEO..."""

import sys
from pathlib import Path

import numpy as np

from acan_data.video.encode import reencode
from acan_data.video.scan import open_video, scan


def margin(path: Path, short_side: int | None) -> float:
    """In dB. A scaled clip is compared with the original scaled the same way."""
    with open_video(reencode(path, scan(path), short_side)) as stored, open_video(path) as original:
        pairs = [
            [
                frame.reformat(ours.width, ours.height, interpolation="BICUBIC" if short_side else None)
                for frame in (ours, theirs)
            ]
            for ours, theirs in zip(stored.decode(video=0), original.decode(video=0), strict=True)
        ]
    ours, truth = np.array(
        [[frame.to_ndarray(format="rgb24") for frame in pair] for pair in pairs], np.float32
    ).swapaxes(0, 1)
    return 10 * np.log10(truth.var() / np.square(ours - truth).mean())


if __name__ == "__main__":
    for short_side in (None, 180):
        margins = [margin(Path(name), short_side) for name in sys.argv[1:]]
        print(f"short side {short_side or 'kept'}: median {np.median(margins):.1f} dB, lowest {min(margins):.1f} dB")
