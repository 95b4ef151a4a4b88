"""The step `self-training` after each of a sweep's finished ACAN runs, against that run's own result.

python scripts/benchmarks/benchmark_after_acan.py SWEEP
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import acan_train
from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.table import read_hits
from acan_train.runs.folder import RunFolder


def hits_of(run, cache):
    """Without the step and with it."""
    settings = run.read_settings()
    keys = {key: settings.recipe[key] for key in ("score_split", "precision", "seed")}
    keys["adapt"] = [*settings.recipe["adapt"], "self-training"]
    with TemporaryDirectory() as out:
        acan_train.adapt(run.path, run.open_dataset(None), settings.target, out, cache=cache, **keys)
        return settings, 100.0 * np.array([read_hits(each.predictions) for each in (run, RunFolder(Path(out)))])


def main(sweep):
    by_seed = defaultdict(lambda: defaultdict(list))
    for metrics in sorted(sweep.glob("*/paper/acan/seed-*/metrics.json")):
        settings, hits = hits_of(RunFolder(metrics.parent), sweep / "frames")
        by_seed[settings.recipe["seed"]][settings.target].append(hits)
    # As in the sweep's table, each target video counts once.
    seeds = [np.hstack([np.mean(runs, 0) for runs in targets.values()]) for targets in by_seed.values()]
    before, after = np.stack(seeds, 1)
    low, high = paired_interval(after - before)
    print(f"ACAN: {before.mean():.1f}, over {len(seeds)} seeds")
    print(f"With self-training: {after.mean():.1f}, {(after - before).mean():+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
