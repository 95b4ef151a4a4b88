"""A run's memory over 2,000 steps, its worker included. Usage: benchmark_memory.py DATA, with domains day and night."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

if __name__ == "__main__":
    with TemporaryDirectory() as out:
        flags = "--source day --target night --recipe demo --size 32 --batch-size 2 --max-steps 2050 --workers 1"
        command = [sys.executable, "-m", "acan_train.run", "--data", sys.argv[1], "--out", out, *flags.split()]
        run, log, readings = psutil.Popen(command, stderr=subprocess.DEVNULL), Path(out, "log.jsonl"), []
        for step in (250, 500, 1000, 1500, 2000):
            while run.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") >= step):
                time.sleep(0.2)
            readings.append(sum(process.memory_info().rss for process in (run, *run.children())) / 1e6)
            print(f"step {step:4}: {readings[-1]:.0f} MB, {readings[-1] / readings[0]:.3f} x the first reading")
        sys.exit(run.wait())
