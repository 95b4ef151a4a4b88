"""Each method on the default's stored features, as `acan train --method NAME` runs it, over the test bed's tasks.

    python scripts/benchmarks/benchmark_methods.py BED OUT [--seeds N] [--jobs N] [--rows ...] [--tasks ucf]

BED is the output of build_test_bed.py. A run adapts on all of a target's clips without their labels, and is scored on
them by the mean recall of the classes. Between UCF101 and HMDB51, it is scored on the test split. The results gather in
the file OUT, so the same command goes on where it stopped.
"""

import argparse
from collections import defaultdict
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import cache, partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from benchmark_adaptation import REAL, WEIZMANN, interval
from resumable import results_of

import acan_train
from acan_data.store.dataset import Dataset, open_dataset
from acan_train import encoders
from acan_train.features import backbones

ROWS = {
    "ridge": {},
    "source-only": {"method": "source-only"},
    "control": {"method": "source-only", "method_options": {"correlation": True}},
    **{name: {"method": name} for name in ("acan", "dann", "mk-mmd", "coral", "mcd", "cdan", "mcc", "dsan")},
    "dsan, weight 10": {"method": "dsan", "method_options": {"weight": 10}},
}
"""`control` is ACAN's head, start and steps without its losses."""
TASKS = {"test-bed": REAL + WEIZMANN, "ucf": [("ucf", "hmdb", None)]}
one_copy, one_digest = cache(encoders.create), cache(backbones.digest)


@dataclass(frozen=True)
class Subset(Dataset):
    """The clips of some classes."""

    kept: tuple[str, ...] = ()

    def classes_in(self, domain, *splits):
        return [name for name in super().classes_in(domain, *splits) if name in self.kept]

    def split(self, domain, name):
        return super().split(domain, name).where(lambda entry: self.manifest.classes[entry.label] in self.kept)


def tasks(pairs):
    return [(*pair, classes) for *both, classes in pairs for pair in (both, both[::-1])]


def recalls(bed, source, target, classes, **settings):
    """Before the adaptation steps, and after them."""
    whole, split = (
        (open_dataset(bed / "real"), "train") if classes is not None else (open_dataset(bed / "ucf-hmdb"), "test")
    )
    shared = set(whole.classes_in(source, "train")) & set(whole.classes_in(target, "train"))
    data = Subset(whole.root, whole.manifest, kept=classes or tuple(shared))
    with (
        TemporaryDirectory() as out,
        redirect_stderr(StringIO()),
        patch.object(encoders, "create", one_copy),  # Opening the encoders would take longer than most runs.
        patch.object(backbones, "digest", one_digest),
        patch("acan_train.runs.result.save_model", side_effect=lambda model, *_: kept.append(model)),
    ):
        kept = []
        run = acan_train.train(data, source, target, out, score_split=split, log_with="none", **settings)
        before = acan_train.evaluate(kept[0].unadapted(), data, target, split)
    return before.mean_class_accuracy, run.metrics.scores.mean_class_accuracy


def run(bed, job):
    row, seed, *task = job
    return recalls(bed, *task, seed=seed, **ROWS[row])


def print_table(results, rows):
    """A difference is paired by task, after the mean over seeds."""
    by_task = defaultdict(lambda: defaultdict(list))
    for (row, _, *task), scores in results.items():
        by_task[row][tuple(task)].append(scores)
    means = {row: np.array([np.mean(each, 0) for each in own.values()]) for row, own in by_task.items()}
    print(
        "| Row | Before self-training | After | Against ridge | Its worst task | Against its control: before | after |"
    )
    for row in rows:
        if len(means[row]) == 2:
            print(row, *(f"{task}: {np.mean(scores, 0).round(1)}" for task, scores in by_task[row].items()))
        own, behind = means[row].mean(0), (means[row] - means["ridge"])[:, 1]
        gains = (means[row] - means["control" if row == "acan" else "source-only"]).T
        cells = f"{own[0]:.1f}", f"{own[1]:.1f}", interval(behind), f"{behind.min():+.1f}", *map(interval, gains)
        print(f"| {row} |", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("bed", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--rows", nargs="+", default=list(ROWS), choices=ROWS)
    parser.add_argument("--tasks", default="test-bed", choices=TASKS)
    given = parser.parse_args()
    rows = list(dict.fromkeys(["ridge", "source-only", "control", *given.rows]))
    jobs = [(row, seed, *task) for seed in range(given.seeds) for row in rows for task in tasks(TASKS[given.tasks])]
    print_table(results_of(partial(run, given.bed), jobs, given.out, given.jobs), rows)


if __name__ == "__main__":
    main()
