"""A recording sent to `acan predict -` at the pace of a camera: how late its rows come, and whether the sender waits.

[taskset -c 0] python scripts/benchmarks/benchmark_live.py MODEL VIDEO
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from types import SimpleNamespace

import av


def send(video, pipe, began, waits):
    def write(content):
        start = time.monotonic()
        pipe.write(content)
        waits.append(time.monotonic() - start)

    with pipe, av.open(video) as source, av.open(SimpleNamespace(write=write), "w", "mpegts") as stream:
        track = stream.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            time.sleep(max(began + float((packet.dts or 0) * packet.time_base) - time.monotonic(), 0))
            packet.stream = track
            stream.mux(packet)


def main(model, video):
    with TemporaryDirectory() as cache:
        command = [Path(sys.executable).with_name("acan"), "predict", model, "-", "--json", "--cache", cache]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            began, waits = time.monotonic(), []
            Thread(target=send, args=(video, process.stdin, began, waits)).start()
            for row in map(json.loads, process.stdout):
                late = time.monotonic() - began - row["stop"]
                print(f"{row['start']:.1f} to {row['stop']:.1f} s, {row['class']}: {late:.1f} s after its stop")
    print(f"The sender's longest wait: {max(waits):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
