"""A run's memory as it trains, its worker included.

    python scripts/benchmarks/benchmark_memory.py DATA [STEPS]

DATA has the domains day and night. By default it takes 2,000 steps.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil


def main(data: str, steps: str = "2000") -> None:
    with TemporaryDirectory() as out:
        flags = "--source day --target night --recipe demo --size 32 --batch-size 2 --max-steps 1e9 --workers 1"
        command = [sys.executable, "-m", "acan_train.run", "--data", data, "--out", out, *flags.split()]
        log, readings = Path(out, "log.jsonl"), []
        with psutil.Popen(command, stderr=subprocess.DEVNULL) as run:
            for step in (int(steps) * eighths // 8 for eighths in (1, 2, 4, 6, 8)):
                while not (log.exists() and log.read_bytes().count(b"\n") >= step):
                    assert run.poll() is None, "the run failed"
                    time.sleep(0.2)
                readings.append(sum(process.memory_info().rss for process in (run, *run.children())) / 1e6)
                print(f"step {step:4}: {readings[-1]:.0f} MB, {readings[-1] / readings[0]:.3f} x the first reading")
            run.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
