"""The tables of docs/results.md in which ResNet-18 is fine-tuned on the low-light benchmark.

    python scripts/benchmark_finetuning.py LOW_LIGHT OUT PART... [--jobs N] [--seeds N] [--flags "FOR ACAN TRAIN"]

Finished runs are kept. `choices` and `mixes` report on other clips than the test's.
"""

import shlex
from argparse import ArgumentParser
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from class_mixes import MIXES, draws
from filelock import FileLock

from acan_data import open_dataset
from acan_data.building.build import build
from acan_data.records import Collection, Record
from acan_train import cli, load_model, methods, recipes
from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.table import read_hits
from acan_train.methods.acan import ACAN
from acan_train.models.inputs import reader_for
from acan_train.runs.adapting import for_target
from acan_train.runs.folder import RunFolder
from acan_train.runs.reading import Reading
from acan_train.runs.task import Task
from acan_train.runtime.hardware import process_state

NETWORK = "--frames 4 --size 96 --max-steps 150 --set frozen_stages=3 --set stride=whole --set test_clips=1"
EVEN, PLAIN = "--target-mix even", "--recipe compare/finetune-source-only"
FROZEN = "--recipe adapter --encoder timm/resnet18.a1_in1k --max-steps 400"
# Each row's flags. `@partial` is a derived dataset, and `<ROW` is a model for `acan adapt`. Source-only never reads the
# target while it trains, so its rows share one training.
ROWS = {
    "unadapted": "--recipe compare/finetune-no-target-statistics --set normalise_by_domain=false",
    "colour alone": "<unadapted --set target_statistics=false",
    "statistics": f"<unadapted {EVEN}",
    "held back": "<unadapted",
    **{name: f"{EVEN} --recipe compare/finetune-{name}" for name in ("dann", "acan-base", "target-only")},
    "acan": f"{EVEN} --recipe finetune",
    "watched": f"{EVEN} --recipe finetune --method watched --set method_options.ramp=true",
    "strong": f"{EVEN} --recipe finetune --set method_options.pcd_weight=20 "
    "--set method_options.video_domain_weight=2 --set method_options.correlation_domain_weight=8",
    "partial acan": f"@partial {FROZEN} --method acan",
    "partial-acan": f"@partial {FROZEN} --method partial-acan",
    "partial source-only": f"@partial {FROZEN} --method source-only",
}
# The first row of each part is the baseline of the others.
PARTS = {
    "methods": ["statistics", "colour alone", "acan", "acan-base", "dann", "target-only"],
    "choices": ["acan", "strong"],
    "gradients": ["watched"],
    "source-free": ["unadapted", "held back", "statistics"],
    "partial": ["partial acan", "partial-acan", "partial source-only"],
    "mixes": ["unadapted"],
}


class Watched(ACAN):
    """Logs each term's gradient on the encoder, as a share of the classifier's, at every tenth of the run."""

    def loss(self, batch, context):
        terms, learning = super().loss(batch, context), [p for p in self.encoder.parameters() if p.requires_grad]
        if round(100 * context.progress) % 10:
            return terms
        norms = {}
        for name, term in terms.items():
            gradients = torch.autograd.grad(term, learning, retain_graph=True, materialize_grads=True)
            norms[name] = torch.stack([gradient.norm() for gradient in gradients]).norm()
        context.measures.update({f"{name}_gradient": norm / norms["classification"] for name, norm in norms.items()})
        return terms


methods.registry.built_in["watched"] = f"{__name__}:Watched"


def partial_dataset(options):
    """The benchmark with every other class left out of the dark domain."""
    dataset, out, records = open_dataset(options.data), options.out / "partial", []
    options.out.mkdir(parents=True, exist_ok=True)
    with FileLock(out.with_suffix(".lock")), TemporaryDirectory() as scratch:
        if out.exists():
            return out
        for domain, part in [("lit", "train"), ("dark", "train"), ("dark", "test")]:
            split = dataset.split(domain, part).where(lambda entry, lit=domain == "lit": lit or entry.label % 2 == 0)
            for index, entry in enumerate(split.entries):
                (path := Path(scratch, f"{entry.content}.mp4")).write_bytes(split.read(index))
                records.append(Record(path, entry.name, domain, part, split.classes[entry.label]))
        build(lambda _: Collection(records, dataset.manifest.classes), out)
    return out


def train(options, row, seed):
    run, words, data = options.out / "runs" / row / f"seed-{seed}", shlex.split(ROWS[row]), options.data
    if words[0] == "@partial":
        data, words = partial_dataset(options), words[1:]
    start = ["train", "--source", "lit", *shlex.split(f"{NETWORK} {options.flags}")]
    if words[0].startswith("<"):
        start = ["adapt", train(options, words.pop(0)[1:], seed)]
    common = ["--data", data, "--target", "dark", "--out", run, "--seed", seed, "--cache", options.out / "cache"]
    run.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(run.with_suffix(".lock")), run.with_suffix(".log").open("a") as log:
        try:
            with redirect_stdout(log), redirect_stderr(log):
                cli.main([*map(str, start + common), "--workers", "0", "--log-with", "none", *words])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"See {log.name}") from None
    return run


def hits(options, part, row, seed):
    run = train(options, row, seed)
    if part != "choices":
        return read_hits(run / "predictions.csv")
    model, reader, task = opened(options, run)  # The training clips' labels, which these runs never read, add evidence.
    return right(model, reader, task.whole_target()) + right(model, reader, task.dataset.split("dark", "validation"))


def opened(options, run):
    model, dataset = load_model(run, process_state().device), open_dataset(options.data)
    return model, reader_for(model, dataset, 0, options.out / "cache"), Task.between(dataset, ["lit"], "dark")


def right(model, reader, split):
    probabilities = predict_split(model, reader.scoring(split, model.config.levelling)).probabilities
    return (probabilities.argmax(1).numpy() == split.labels).tolist()


def statistics(options, mix, seed):
    """Top-1 on drawn targets, which each row adapts on without their labels. Colour is the whole domain's."""
    model, reader, task = opened(options, options.out / "runs/unadapted" / f"seed-{seed}")
    pool, scores = task.whole_target(), defaultdict(list)
    rows = {"colour": {"target_statistics": False}, "all statistics": {"target_mix": "even"}, "held back": {}}
    with (options.out / "statistics.log").open("a") as log, redirect_stderr(log):
        for chosen in [chosen for kind, chosen in draws(np.array(pool.labels), 2) if kind == mix]:
            target = replace(pool, entries=[pool.entries[index] for index in chosen])
            scores["unadapted"].append(np.mean(right(model, reader, target)))
            for row, keys in rows.items():
                source_free = replace(task, sources=[], saved=model.config, target=target.unlabelled())
                reading = Reading(source_free, recipes.load("finetune", keys), reader)
                scores[row].append(np.mean(right(for_target(model, [], reading), reader, target)))
    return {row: 100 * np.mean(values) for row, values in scores.items()}


def show(options, part, by_row):
    print(f"\n{part}")
    baseline = np.array(by_row[PARTS[part][0]], dtype=float)
    for row in PARTS[part]:
        own = np.array(by_row[row], dtype=float)
        (low, high), top1 = paired_interval(100 * (own - baseline)), 100 * own.mean(1)
        gain, late = f"{100 * (own - baseline).mean():+.1f} ({low:+.1f} to {high:+.1f})", defaultdict(list)
        for log in (RunFolder(run).read_log() for run in (options.out / "runs" / row).glob("*/")):
            for name, value in (item for line in log[len(log) // 3 :] for item in line.items()):
                late[name].append(value)
        watched = [name for name in late if name.endswith(("accuracy", "distance", "gradient"))]
        medians = ", ".join(f"{name} {np.median(late[name]):.2g}" for name in watched)
        spread = f" ± {top1.std(ddof=1):.1f}" if len(top1) > 1 else ""
        print(f"  {row:16}{top1.mean():5.1f}{spread}  {gain} on {own.shape[1]}  {medians}", flush=True)


def main(options):
    seeds = range(options.seeds)
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        jobs = {
            part: {row: [pool.submit(hits, options, part, row, seed) for seed in seeds] for row in PARTS[part]}
            for part in options.parts
        }
        for part, rows in jobs.items():
            show(options, part, {row: [job.result() for job in by_seed] for row, by_seed in rows.items()})
        for mix in MIXES if "mixes" in options.parts else ():
            scores = list(pool.map(partial(statistics, options, mix), seeds))
            print(f"  {mix:12}", *(f"{row} {np.mean([each[row] for each in scores]):.1f} " for row in scores[0]))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--flags", default="")
    main(parser.parse_args())
