"""What each way of working ahead gains over the simplest one that could take its place.

    python scripts/benchmarks/benchmark_working_ahead.py VIDEOS LARGE_VIDEO

VIDEOS holds short clips, and LARGE_VIDEO has at least 720 x 576 pixels. Run it on an idle machine.
"""

import sys
import time
from collections import deque
from functools import partial
from pathlib import Path
from unittest.mock import patch

from acan_data.loading.bundles import prefetch_clips
from acan_data.loading.files import FileReader
from acan_data.loading.views import ClipShape
from acan_data.loading.workers import prefetch
from acan_data.sources.discovery import videos_under
from acan_data.spans import WHOLE, Windows
from acan_data.system.parallel import parallel_map, usable_cores
from acan_data.system.threads import map_ahead
from acan_data.video import footage
from acan_data.video.ingest import ingest_spans
from acan_data.video.pieces import pieces
from acan_data.video.scaling import Scaling
from acan_data.video.survey import survey


def ingested(path):
    return len(list(ingest_spans(footage.Footage(path, survey(path)), [WHOLE], Scaling())))


def scaled(path, smallest_for_a_thread):
    with patch.object(footage, "_LARGE_PICTURE", smallest_for_a_thread):
        yield from pieces(footage.Footage(path, survey(path)), [WHOLE], Scaling(), Windows.of(2))


def timed(name, work):
    """The caller's CPU time is what one process can no longer spend on feeding a GPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    deque(work(), maxlen=0)
    print(f"{name:50}{time.perf_counter() - wall:7.2f} s, {time.process_time() - cpu:6.2f} CPU-s in the caller")


def main(folder, large):
    videos, cores = videos_under(Path(folder)), usable_cores()
    read = FileReader(ClipShape(16, 224, "whole"), 1, Scaling(), Windows()).excerpts_if_short
    files = [[video] for video in videos]
    timed("Building, in threads", partial(map_ahead, ingested, videos, cores))
    timed("Building, in processes that may crash", partial(parallel_map, ingested, videos, "Building"))
    timed("Reading clips, in the caller", partial(map, read, files))
    timed("Reading clips, in threads", partial(map_ahead, read, files, cores))
    timed("Reading clips, in workers", partial(prefetch, read, files, cores))
    timed("Reading clips, in workers that send bundles", partial(prefetch_clips, read, files, cores))
    timed("A large video, in the caller", partial(scaled, Path(large), float("inf")))
    timed("A large video, decoded in a thread", partial(scaled, Path(large), 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
