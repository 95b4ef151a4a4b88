"""Time and memory of `acan adapt` on very many windows with stored features, and of `predict` beside them.

    python scripts/benchmarks/benchmark_scale.py RUN VIDEO COUNT...

RUN is of the default. The windows are synthetic: the features of its own target's clips, with noise added.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_data.store.manifest import INDEX, MANIFEST, SplitSummary, StoredFile, index_name
from acan_data.system.files import checksum, write_atomically
from acan_train import load_model
from acan_train.features.encoding import Encoding, View, names_of
from acan_train.models.reading import Reader
from acan_train.runs.folder import RunFolder
from acan_train.runs.task import Task


def fill(run: Path, count: int, data: Path, cache: Path) -> str:
    model, dataset = load_model(run), RunFolder(run).open_dataset(None)
    domain, real = model.config.domain, Task.source_free(dataset, model.config, model.config.domain).target
    rows = model.inputs.table(real, Reader(dataset)).rows
    entries = [real.entries[0].model_copy(update={"name": f"{n}.mp4", "content": f"{n:032x}"}) for n in range(count)]
    write_atomically(index := data / index_name(domain, "train"), INDEX.dump_json(entries))
    summary = SplitSummary(shard_clips=[count], class_clips=[0] * len(dataset.manifest.classes), reencoded=0)
    changes = {
        "domains": {domain: dataset.domain(domain).model_copy(update={"splits": {"train": summary}})},
        "files": {index_name(domain, "train"): StoredFile(size=index.stat().st_size, sha256=checksum(index))},
        "official_splits": True,  # So that the windows are not cut again.
    }
    write_atomically(data / MANIFEST, dataset.manifest.model_copy(update=changes).model_dump_json())
    stores, spread = Encoding(model.frozen, "clip", False, cache, 1).stores, 0.5 * rows.std(0)
    for number, names in enumerate(
        names_of(Clips(open_dataset(data).split(domain, "train"), model.config.shape), [View()])
    ):
        row = rows[number % len(rows)] + spread * torch.randn_like(spread)
        for store, part in zip(stores, row.split(model.frozen.widths, 1), strict=True):
            store.add(names, {"pooled": part})
    return domain


def cost(*arguments: object) -> str:
    start = time.perf_counter()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("acan"), *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    seconds, used = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s, {used:.1f} CPU-s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB"


def main(run: str, video: str, *counts: str) -> None:
    for count in map(int, counts):
        with TemporaryDirectory() as scratch:
            data, cache, out = (Path(scratch, name) for name in ("data", "cache", "run"))
            target = fill(Path(run), count, data, cache)
            adapting = cost("adapt", run, "--data", data, "--target", target, "--out", out, "--cache", cache)
            print(
                f"{count:,} windows: adapt {adapting}; predict {cost('predict', run, video, '--cache', cache)}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
