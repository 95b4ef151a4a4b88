"""The cost of `acan build custom`.

python scripts/benchmarks/benchmark_build.py [COUNT]      time and memory for 1,000 tiny clips, and ten times that
python scripts/benchmarks/benchmark_build.py FOLDER...    the work on each folder's videos, against decoding them
"""

import os
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from acan_data.building.prepare import _prepare
from acan_data.records import Record
from acan_data.sources.discovery import videos_under
from acan_data.video.containers import open_video, video_track
from acan_data.video.encode import encode_rgb
from acan_data.video.scaling import Scaling


def measure(clips: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as scratch:
        for number in range(clips):
            path = Path(scratch, f"videos/domain{number % 2}/train/class{number % 11}/{number}.mp4")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_rgb(rng.integers(0, 256, (2, 32, 32, 3), np.uint8)))  # Copies would be refused.
        command = [Path(sys.executable).with_name("acan"), "build", "custom", "videos", "--out", "data"]
        start = time.perf_counter()
        build = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(build.pid, 0)
        assert status == 0, "the build failed"
        return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(count: int = 1_000) -> None:
    (small_time, small_memory), (large_time, large_memory) = measure(count), measure(10 * count)
    print(f"{count:,} clips: {small_time:.1f} s, {small_memory:.0f} MB")
    print(f"{10 * count:,} clips: {large_time:.1f} s, {large_memory:.0f} MB")
    print(f"ratio: time {large_time / small_time:.1f}, memory {large_memory / small_memory:.2f}")


def against_decoding(folder: Path) -> None:
    videos, decoding, building = videos_under(folder), 0.0, 0.0
    with TemporaryDirectory() as scratch:
        for video in videos:
            start = time.process_time()
            with open_video(video) as container:
                deque(container.decode(video_track(container, container.streams.video[0].index)), maxlen=0)
            decoded = time.process_time()
            _prepare([Record(video, video.name, "any", "train", "any")], Path(scratch), Scaling(), None, None)
            decoding, building = decoding + decoded - start, building + time.process_time() - decoded
    print(
        f"{len(videos)} videos: {building / len(videos):.3f} CPU-s each, {building / decoding:.1f} times their decoding"
    )


if __name__ == "__main__":
    if all(map(str.isdigit, sys.argv[1:])):
        main(*map(int, sys.argv[1:]))
    else:
        for folder in sys.argv[1:]:
            against_decoding(Path(folder))
