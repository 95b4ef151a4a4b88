"""Time and peak memory of `acan build custom` for 1,000 tiny clips, or as many as given, and ten times that."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from acan_data.video.encode import encode_rgb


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


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
