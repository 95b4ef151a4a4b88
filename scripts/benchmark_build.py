"""How `acan build custom` scales: time and peak memory for 1,000 and 10,000 tiny clips."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from acan_data.video.encode import encode_rgb


def measure(clips: int) -> tuple[float, float]:
    video = encode_rgb(np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8))
    with TemporaryDirectory() as scratch:
        for number in range(clips):
            path = Path(scratch, f"videos/domain{number % 2}/train/class{number % 11}/{number}.mp4")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(video)
        command = [Path(sys.executable).with_name("acan"), "build", "custom", "videos", "--out", "data"]
        start = time.perf_counter()
        build = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(build.pid, 0)
        assert status == 0, "the build failed"
        return time.perf_counter() - start, usage.ru_maxrss / 1024


if __name__ == "__main__":
    (small_time, small_memory), (large_time, large_memory) = measure(1_000), measure(10_000)
    print(f" 1,000 clips: {small_time:5.1f} s, {small_memory:.0f} MB")
    print(f"10,000 clips: {large_time:5.1f} s, {large_memory:.0f} MB")
    print(f"ratio: time {large_time / small_time:.1f}, memory {large_memory / small_memory:.2f}")
