"""SIGKILL runs at random moments, resume each with another worker count, and compare the weights.

Usage: kill_and_resume.py DATA [KILLS], where DATA has the domains day and night, as `acan demo --out` builds.
"""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

STEPS = 16


def command(data: str, out: Path, workers: int) -> list[str]:
    flags = (
        f"--source day --target night --recipe demo --size 32 --batch-size 4 --max-steps {STEPS} --checkpoint-every 3"
    )
    flags += f" --workers {workers} --set test_clips=1 --log-with none"
    return [sys.executable, "-m", "acan_train.run", "--data", data, "--out", str(out), *flags.split()]


def start(data: str, out: Path, workers: int) -> subprocess.Popen[bytes]:
    exact = {"OMP_NUM_THREADS": "1", "ACCELERATE_USE_CPU": "true"}  # A GPU adds in a different order on each run.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | exact}
    return subprocess.Popen(command(data, out, workers), start_new_session=True, **quiet)


def result(data: str, out: Path, workers: int) -> list[bytes]:
    assert start(data, out, workers).wait() == 0, f"the run in {out} failed"
    return [(out / name).read_bytes() for name in ("model/model.safetensors", "log.jsonl")]


def kill(data: str, out: Path, trial: int) -> bool:
    """Every other trial aims at a save. Returns whether a half-written checkpoint was left."""
    process, rng = start(data, out, workers=trial % 3), random.Random(trial)
    steps, log = rng.randrange(STEPS - 3), out / "log.jsonl"
    while process.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") >= steps):
        time.sleep(0.002)
    if trial % 2:
        while process.poll() is None and not any(out.glob("checkpoints/.*.partial")):
            time.sleep(0.0002)
    else:
        time.sleep(rng.uniform(0, 0.1))
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL, "the run ended before the kill"
    return any(out.glob("checkpoints/.*.partial"))


def main(data: str, kills: int) -> None:
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        reference = pool.submit(result, data, Path(scratch, "whole"), 0)

        def trial(number: int) -> tuple[bool, bool]:
            out = Path(scratch, str(number))
            return kill(data, out, number), result(data, out, workers=(number + 1) % 3) == reference.result()

        in_save, same = map(sum, zip(*pool.map(trial, range(kills)), strict=True))
    print(f"{same} of {kills} killed runs ended bit-identical; {in_save} were killed during a save")
    sys.exit(same != kills)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 20)
