"""CPU time and memory of building and predicting a long 1080p recording, against decoding it once.

    python scripts/benchmarks/benchmark_long_video.py CLIP MINUTES MODEL...

The recording is CLIP, a camera's file or any short 1080p H.264, played over and over without re-encoding.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import av

ACAN = Path(sys.executable).with_name("acan")
WINDOW = 89 / 30
"""A prime number of frames. Windows that repeat with the clip would be encoded only once."""
DECODE = """
import av, sys
video = av.open(sys.argv[1])
video.streams.video[0].codec_context.thread_count = 1
for frame in video.decode(video=0): pass
"""


def repeat(clip: Path, seconds: float, path: Path) -> None:
    with av.open(path, "w") as output, av.open(clip) as template:
        stream = template.streams.video[0]
        copy = output.add_stream_from_template(stream)
        for turn in range(round(seconds / (stream.duration * stream.time_base))):
            with av.open(clip) as container:
                for packet in filter(lambda packet: packet.size, container.demux(video=0)):
                    packet.pts, packet.dts = (at + turn * stream.duration for at in (packet.pts, packet.dts))
                    packet.stream = copy
                    output.mux(packet)


def cost(*command: object) -> tuple[float, float, float]:
    """Its seconds, the CPU seconds of it and its workers, and the gigabytes of the largest of them."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main(clip: Path, minutes: float, models: list[str]) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        repeat(clip, 60 * minutes, video := folder / "long.mp4")
        (folder / "labelled.txt").write_text("long.mp4 walk")
        build = ACAN, "build", "custom", "--out", folder / "data", "--domain"
        commands = {
            "decode once": (sys.executable, "-c", DECODE, video),
            "build, as windows": (*build, f"night={video}", "--window", WINDOW),
            "build, as one labelled clip": (*build, f"day={folder / 'labelled.txt'}"),
        }
        for number, model in enumerate(models):
            commands[f"predict, {model}"] = (
                ACAN,
                "predict",
                model,
                video,
                "--window",
                WINDOW,
                "--cache",
                folder / str(number),
            )
        once = None
        for name, command in commands.items():
            waited, used, gigabytes = cost(*command)
            once = once or used
            times = f"{waited:7.1f} s {waited / once:5.1f} x, CPU {used:7.1f} s {used / once:5.1f} x"
            print(f"{minutes:g} min, {name:32}{times} {gigabytes:5.2f} GB", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
