"""The tables of docs/results.md in which ResNet-18 is fine-tuned on the low-light benchmark.

    python scripts/benchmark_finetuning.py LOW_LIGHT OUT PART... [--jobs N] [--seeds N] [--flags "FOR ACAN TRAIN"]

Finished runs are kept. `choices` and `statistics` read no test label.
"""

import json
import shlex
from argparse import ArgumentParser
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from class_mixes import MIXES, draws

from acan_data import open_dataset
from acan_data.records import Collection, Record
from acan_data.sources.low_light import Camera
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

NETWORK = "--frames 8 --size 112 --set frozen_stages=3 --max-steps 300"
EVEN, PLAIN = "--target-mix even", "--recipe compare/finetune-source-only"
ACAN_AND = f"{EVEN} --recipe finetune --set score_split=validation --set method_options."
UNADAPTED = "--recipe compare/finetune-no-target-statistics --set normalise_by_domain=false"
# Each part's rows. The first is the baseline of the others. `@NAME` is another dataset, and `<ROW` a model to adapt.
PARTS = {
    "choices": {
        "validated source-only": f"{EVEN} {PLAIN} --set score_split=validation",
        "ramped": f"{ACAN_AND}ramp=true",
        "constant": f"{ACAN_AND}ramp=false",
        "PCD x 0": f"{ACAN_AND}pcd_weight=0",
        "PCD x 4": f"{ACAN_AND}pcd_weight=4",
        "discriminators x 4": f"{ACAN_AND}video_domain_weight=2 --set method_options.correlation_domain_weight=4",
    },
    "gradients": {"watched": f"{ACAN_AND}ramp=true --method watched"},
    "methods": {
        "source-only": f"{EVEN} {PLAIN}",
        "no statistics": "--recipe compare/finetune-no-target-statistics",
        **{name: f"{EVEN} --recipe compare/finetune-{name}" for name in ("dann", "acan-base", "target-only")},
        "acan": f"{EVEN} --recipe finetune",
    },
    "labels": {"source-only": f"{EVEN} {PLAIN}", "50 labels": f"{EVEN} {PLAIN} --labels {{labels}}"},
    "source-free": {
        "unadapted": UNADAPTED,
        "adapt": "<unadapted",
        "adapt, even": f"<unadapted {EVEN}",
        "shot": "<unadapted --recipe shot --set frozen_stages=3",
    },
    "partial": {
        "partial: acan": "@partial --recipe finetune",
        "partial: partial-acan": "@partial --recipe partial",
        "partial: source-only": f"@partial {PLAIN}",
    },
    "sources": {
        "pooled": f"@pooled {EVEN} --recipe finetune",
        "two sources": f"@two {EVEN} --recipe finetune --source dusk",
    },
    "outlines": {
        "source-only": f"{EVEN} {PLAIN}",
        **{f"{name} (our reading)": f"{EVEN} --recipe finetune --method {name}" for name in ("sava", "tcon")},
    },
    "statistics": {"unadapted": UNADAPTED},
}


class Watched(ACAN):
    """Logs each term's gradient on the encoder, as a share of the classifier's."""

    def loss(self, batch, context):
        terms, learning = super().loss(batch, context), [p for p in self.encoder.parameters() if p.requires_grad]
        norms = {}
        for name, term in terms.items():
            gradients = torch.autograd.grad(term, learning, retain_graph=True, materialize_grads=True)
            norms[name] = torch.stack([gradient.norm() for gradient in gradients]).norm()
        context.measures.update({f"{name}_gradient": norm / norms["classification"] for name, norm in norms.items()})
        return terms


methods.registry.built_in["watched"] = f"{__name__}:Watched"


def derive(options, name):
    """`partial` has five classes in the dark. `two` adds the lit validation clips, filmed at dusk, as a source."""
    from acan_data.building.build import build
    from acan_data.video.decode import decode_frames
    from acan_data.video.encode import encode_rgb

    dataset, records = open_dataset(options.data), []
    for domain, part in [("lit", "train"), ("dark", "train"), ("dark", "test"), ("lit", "validation")]:
        split, at_dusk = dataset.split(domain, part), part == "validation"
        for index, entry in enumerate(split.entries):
            if name == "partial" and (at_dusk or (domain == "dark" and entry.label % 2)):
                continue
            if not (path := options.out / "clips" / f"{entry.content}.mp4").exists():
                mp4, rng = split.read(index), np.random.default_rng(index)
                if at_dusk:
                    frames = decode_frames(mp4, range(entry.frames))
                    mp4 = encode_rgb((Camera().darken(frame, 0.15, rng) for frame in frames), quantiser=14)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(mp4)
            place = ("dusk" if name == "two" else "lit", "train") if at_dusk else (domain, part)
            records.append(Record(path, entry.name, *place, split.classes[entry.label]))
    with (options.out / f"{name}.log").open("w") as log, redirect_stderr(log):
        build(lambda _: Collection(records, dataset.manifest.classes), options.out / name)


def train(options, row, flags, seed):
    run, labels = options.out / "runs" / row / f"seed-{seed}", options.out / f"labels-{seed}.csv"
    words, data = shlex.split(flags.format(labels=shlex.quote(str(labels)))), options.data
    if words[0].startswith("@"):
        data = options.out / words.pop(0)[1:]
    start = ["train", "--source", "lit", *shlex.split(f"{NETWORK} {options.flags}")]
    if words[0].startswith("<"):
        start = ["adapt", options.out / "runs" / words.pop(0)[1:] / run.name]
    common = ["--data", data, "--target", "dark", "--out", run, "--seed", seed, "--cache", options.out / "cache"]
    run.parent.mkdir(parents=True, exist_ok=True)
    with run.with_suffix(".log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
        try:
            cli.main([*map(str, start + common), "--workers", "0", "--log-with", "none", *words])
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"See {log.name}") from None
    hits = read_hits(run / "predictions.csv")
    if "validation" in flags:  # The training clips' labels, which no run reads, triple the evidence.
        model, reader, task = opened(options, run)
        hits += right(model, reader, task.whole_target())
    return hits


def opened(options, run):
    model, dataset = load_model(run, process_state().device), open_dataset(options.data)
    return model, reader_for(model, dataset, 0, options.out / "cache"), Task.between(dataset, ["lit"], "dark")


def right(model, reader, split):
    probabilities = predict_split(model, reader.scoring(split, model.config.levelling)).probabilities
    return (probabilities.argmax(1).numpy() == split.labels).tolist()


def statistics(options, seed, mix):
    """Top-1 on drawn targets, which each row adapts on without their labels. Colour is the whole domain's."""
    model, reader, task = opened(options, options.out / "runs/unadapted" / f"seed-{seed}")
    pool, scores = task.whole_target(), defaultdict(list)
    rows = {"colour": {"target_statistics": False}, "all statistics": {"target_mix": "even"}, "held back": {}}
    with (options.out / "statistics.log").open("a") as log, redirect_stderr(log):
        for chosen in [chosen for kind, chosen in draws(np.array(pool.labels), 10) if kind == mix]:
            target = replace(pool, entries=[pool.entries[index] for index in chosen])
            scores["unadapted"].append(np.mean(right(model, reader, target)))
            for row, keys in rows.items():
                reading = Reading(replace(task, target=target.unlabelled()), recipes.load("finetune", keys), reader)
                scores[row].append(np.mean(right(for_target(model, reading), reader, target)))
    return {row: 100 * np.mean(values) for row, values in scores.items()}


def prepare(options):
    options.out.mkdir(parents=True, exist_ok=True)
    target = open_dataset(options.data).split("dark", "train")
    for seed in range(options.seeds):
        chosen = np.random.default_rng(seed).choice(len(target), 50, replace=False)
        lines = (f'"{target.entries[at].name}",{target.classes[target.labels[at]]}\n' for at in chosen)
        (options.out / f"labels-{seed}.csv").write_text("name,label\n" + "".join(lines))
    needed = {flags.split()[0][1:] for part in options.parts for flags in PARTS[part].values() if flags[0] == "@"}
    for name in sorted(needed):
        if not (options.out / name).exists():
            derive(options, name)


def show(options, part, hits):
    print(f"\n{part}")
    baseline = np.array(hits[next(iter(PARTS[part]))], dtype=float)
    for row in PARTS[part]:
        own = np.array(hits[row], dtype=float)
        (low, high), top1 = paired_interval(100 * (own - baseline)), 100 * own.mean(1)
        gain = f"{100 * (own - baseline).mean():+.1f} ({low:+.1f} to {high:+.1f})"
        logs = [RunFolder(run).read_log()[100:] for run in (options.out / "runs" / row).glob("*/")]
        late = [line for log in logs for line in log]
        watched = [name for name in (late[0] if late else ()) if name.endswith(("accuracy", "distance", "gradient"))]
        medians = {name: float(f"{np.median([line[name] for line in late]):.2g}") for name in watched}
        print(f"  {row:24}{top1.mean():5.1f} ± {top1.std(ddof=1):.1f}  {gain} on {own.shape[1]}  {json.dumps(medians)}")


def main(options):
    prepare(options)
    seeds, rows = range(options.seeds), {row: flags for part in options.parts for row, flags in PARTS[part].items()}
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        jobs = {}
        for row in sorted(rows, key=lambda row: rows[row][0] == "<"):
            for needed in jobs[rows[row].split()[0][1:]] if rows[row][0] == "<" else ():
                needed.result()
            jobs[row] = [pool.submit(train, options, row, rows[row], seed) for seed in seeds]
        for part in options.parts:
            show(options, part, {row: [job.result() for job in jobs[row]] for row in PARTS[part]})
        if "statistics" in options.parts:
            cells = {mix: [pool.submit(statistics, options, seed, mix) for seed in seeds] for mix in MIXES}
            for mix, by_seed in cells.items():
                scores = [job.result() for job in by_seed]
                print(f"  {mix:12}", *(f"{row} {np.mean([each[row] for each in scores]):.1f} " for row in scores[0]))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--flags", default="")
    main(parser.parse_args())
