"""ACAN, its ablations and the baselines with an encoder that learns, as in docs/results.md.

    python scripts/benchmarks/benchmark_acan.py small|pretrained|ucf-hmdb BED OUT [--seeds N] [--jobs N] [--rows ...]

BED is the output of build_test_bed.py. Each row is trained once for a direction and a seed, and is then scored under
each list of adaptation steps. The results gather in OUT/SETTING.jsonl, so the same command goes on where it stopped.
"""

import argparse
from collections import defaultdict
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from resumable import results_of

import acan_train
from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.table import read_hits
from acan_train.runs.folder import RunFolder

ADAMW = {"name": "adamw", "learning_rate": 0.002, "weight_decay": 0.01, "schedule": "cosine", "warmup": 0.05}
SMALL = {"encoder": "small", "weights": "none", "flip": False, "optimizer": ADAMW}
SETTINGS = {
    "small": {"recipe": "paper/acan", "frames": 8, "size": 44, "max_steps": 300, **SMALL},
    "pretrained": {"recipe": "finetune", "frames": 4, "size": 64, "frozen_stages": 3, "max_steps": 150},
    "ucf-hmdb": {"recipe": "finetune", "frames": 4, "size": 64, "frozen_stages": 3, "max_steps": 80},
}
PAPERS = {"attention": "dot", "pcd_self_pairs": True}
ROWS = {
    "source-only": ("source-only", {}),
    "source-only-correlation": ("source-only", {"correlation": True}),
    **{name: (name, {}) for name in ("dann", "mk-mmd", "coral", "mcd", "cdan", "mcc", "dsan")},
    "acan-base": ("acan", PAPERS | {"pcd_weight": 0}),
    "acan-l2-norm": ("acan", PAPERS | {"pcd_weight": 0, "norm_weight": 0.05, "norm": "nuc"}),
    "pcd-only": ("acan", PAPERS | {"video_domain_weight": 0, "correlation_domain_weight": 0}),
    "acan": ("acan", PAPERS),
    "acan, uniform attention": ("acan", PAPERS | {"attention": "uniform"}),
    "acan, cosine attention": ("acan", PAPERS | {"attention": "cosine"}),
    "acan, no self-pairs": ("acan", PAPERS | {"pcd_self_pairs": False}),
    "target-only": ("source-only", {}),
}
STEPS = {
    "a fifth of the statistics": {"adapt": ["statistics"]},
    "all statistics": {"adapt": ["statistics"], "target_mix": "even"},
    "all, then self-training": {"adapt": ["statistics", "self-training"], "target_mix": "even"},
}
MEASURES = ("pcm_distance", "pcm_sharpness", "video_domain_accuracy", "domain_accuracy", "mmd")


def directions(setting, cameras):
    """Between IXMAS's cameras, the target also has other actors. Camera 2 lacks a class."""
    if setting == "ucf-hmdb":
        return [("ucf", "hmdb"), ("hmdb", "ucf")]
    halves = [f"cam{camera}{half}" for camera in cameras for half in "ab"]
    return [pair for pair in permutations(halves, 2) if pair[0][3] != pair[1][3] and pair[0][4] != pair[1][4]]


def run(setting, bed, out, job):
    row, source, target, seed = job
    method, options = ROWS[row]
    data, split = (bed / setting, "test") if setting == "ucf-hmdb" else (bed / "ixmas", "train")
    if setting != "small" and method in ("dann", "cdan"):
        options = options | {"ramp": True}  # As `finetune` has it for ACAN.
    if row == "target-only":  # The clips that are scored cannot be learned from, so the other actors stand in.
        source, method = (source, row) if split == "test" else (target[:4] + source[4], method)
    common = {"score_split": split, "seed": seed, "cache": out / "frames", "workers": 0, "log_with": "none"}
    keys = SETTINGS[setting] | {"method": method, "method_options": options, "stride": "whole", "test_clips": 1}
    with TemporaryDirectory() as scratch, redirect_stderr(StringIO()):
        trained = acan_train.train(data, source, target, Path(scratch, "none"), adapt=[], **keys, **common)
        for name, steps in STEPS.items():
            acan_train.adapt(trained.model, data, target, Path(scratch, name), **steps, **common)
        hits = {name: read_hits(Path(scratch, name, "predictions.csv")) for name in ("none", *STEPS)}
        log = RunFolder(trained.path).read_log()
    measures = {name: np.mean([each[name] for each in log[-30:]]) for name in MEASURES if name in log[-1]}
    return {"hits": {name: list(map(int, own)) for name, own in hits.items()}, "measures": measures}


def by_seed_and_video(results, row, steps):
    """Each target video counts once, as in a sweep's table."""
    hits = defaultdict(lambda: defaultdict(list))
    for (name, _, target, seed), result in results.items():
        if name == row:
            hits[seed][target].append(result["hits"][steps])
    return 100 * np.array([np.hstack([np.mean(runs, 0) for runs in own.values()]) for own in hits.values()])


def print_table(results, rows):
    print("| Row |", " | ".join(("No step", *STEPS)), "| The last 30 steps |")
    for row in rows:
        cells = []
        for steps in ("none", *STEPS):
            own = by_seed_and_video(results, row, steps)
            low, high = paired_interval(gain := own - by_seed_and_video(results, "source-only", steps))
            cells.append(f"{own.mean():.1f}, {gain.mean():+.1f} ({low:+.1f} to {high:+.1f})")
        logged = [result["measures"] for job, result in results.items() if job[0] == row]
        medians = (f"{name} {np.median([each[name] for each in logged]):.3g}" for name in logged[0])
        print(f"| {row} |", " | ".join(cells), f"| {', '.join(medians)} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("setting", choices=SETTINGS)
    parser.add_argument("bed", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--rows", nargs="+", default=list(ROWS), choices=ROWS)
    parser.add_argument("--cameras", default="13", help="Of IXMAS. 013 gives twelve directions.")
    given = parser.parse_args()
    jobs = [
        (row, *pair, seed)
        for seed in range(given.seeds)
        for pair in directions(given.setting, given.cameras)
        for row in given.rows
    ]
    results = results_of(
        partial(run, given.setting, given.bed, given.out), jobs, given.out / f"{given.setting}.jsonl", given.jobs
    )
    print_table(results, given.rows)


if __name__ == "__main__":
    main()
