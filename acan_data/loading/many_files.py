"""Sharing the cores out between the files that are to be predicted."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from acan_data.loading.bundles import prefetch_clips
from acan_data.loading.files import FileReader, Item
from acan_data.system.parallel import usable_cores
from acan_data.system.threads import chain_ahead

_MOST_THREADS = 8
_FILES_WORTH_PROCESSES = 100


def excerpts_of_files(
    reader: FileReader, paths: Sequence[list[Path]], workers: int | None, spare_cores: int
) -> Generator[Item, None, None]:
    """Each video's in turn.

    Threads start at once, and can stream a recording. But Python's lock holds them to too few short clips a second for
    a GPU, so many of those go to processes. Unless `workers` is given, there is one for each of the `spare_cores`.
    """
    threads = min(usable_cores(), _MOST_THREADS) if workers is None else workers
    processes = spare_cores if workers is None else workers
    if processes < 2 or len(paths) < _FILES_WORTH_PROCESSES:
        yield from chain_ahead(reader.excerpts, paths, threads)
        return
    with closing(prefetch_clips(reader.excerpts_if_short, paths, processes)) as outcomes:
        for is_short, run in groupby(zip(paths, outcomes, strict=True), lambda pair: pair[1] is not None):
            if is_short:
                yield from (item for _, items in run for item in items or ())
            else:
                yield from chain_ahead(reader.excerpts, (path for path, _ in run), threads)
