"""The test bed of docs/results.md: the default method on stored features, over many drawn mixes of classes.

    [RECIPE=laptop] python scripts/benchmarks/benchmark_adaptation.py BED [PART...]

BED is the output of build_test_bed.py, with `acan build hmdb-low-light` in BED/low-light. The first run encodes about
1,800 clips, and later ones take minutes. The part `held-out` runs only when it is named: score it once, after all
choices are made.
"""

import copy
import os
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import torch
from class_mixes import MIXES, draws
from scipy.stats import sem, t
from sklearn.metrics import roc_auc_score

from acan_data import open_dataset
from acan_train import methods, recipes
from acan_train.adaptation.self_training import self_train_on
from acan_train.encoders import Spec
from acan_train.evaluation.label_free import soundness, verdict_on
from acan_train.evaluation.selection import information
from acan_train.linear.confidence import agreement_of_parts
from acan_train.methods import Columns, Table, Tables
from acan_train.models.building import new_model
from acan_train.models.familiarity import UNFAMILIAR, Familiarity
from acan_train.models.reading import Reader
from acan_train.review.order import labelling_order
from acan_train.runs.task import Task
from acan_train.runs.train import config_for
from acan_train.runtime.global_state import default_device

DRAWS, GOOD = 20, 70
THREE, POSTURES = ("jump", "run", "walk"), ("sit", "stand", "walk")
REAL = [
    ("hmdb", "arid", THREE),
    ("jhmdb", "arid", ()),
    ("ixmas-1", "ixmas-3", ()),
    ("ixmas-1", "arid", POSTURES),
    ("ixmas-1", "jhmdb", POSTURES),
    ("hockey", "surveillance", ()),
]
WEIZMANN = [("weizmann", "arid", THREE), ("weizmann", "hmdb", THREE)]
LOW_LIGHT = [("low-light/lit", "low-light/dark", ())]
HELD_OUT = [
    ("ixmas-0", "ixmas-2", ()),
    ("ixmas-2", "arid", ()),
    ("ixmas-0", "jhmdb", POSTURES),
    ("jhmdb-low-light/lit", "jhmdb-low-light/dark", ()),
]


@cache
def default_model():
    task = Task.between(open_dataset(Path(sys.argv[1], "real")), ["ixmas-1"], "ixmas-3")
    recipe = recipes.load(os.environ.get("RECIPE", "default")).for_training()
    return new_model(config_for(recipe, task, "ixmas-3"), recipe.network.backbones, default_device())


@cache
def encoded(name):
    """A domain's training clips, and the name of each one's class."""
    folder, _, domain = name.rpartition("/")
    dataset = open_dataset(Path(sys.argv[1], folder or "real"))
    split = dataset.split(domain, "train")
    rows = default_model().inputs.table(split, Reader(dataset)).rows
    return rows, np.array(split.classes)[split.labels]


def tasks(pairs, encoded=encoded):
    """Each pair both ways, on the classes that it names or else on all that it shares."""
    for first, second, classes in pairs:
        classes = sorted(classes or set(encoded(first)[1]) & set(encoded(second)[1]))
        tables = {}
        for name in (first, second):
            rows, names = encoded(name)
            is_kept = np.isin(names, classes)
            tables[name] = Table(rows[is_kept], torch.tensor(np.searchsorted(classes, names[is_kept])))
        yield f"{first} → {second}", tables[first], tables[second]
        yield f"{second} → {first}", tables[second], tables[first]


def many_classes():
    """36 synthetic classes from 6 real ones: a clip of one class beside a clip of another."""

    def in_pairs(single, count):
        rng, members = np.random.default_rng(0), [np.flatnonzero(single.labels == label) for label in range(6)]
        picks = np.array([[rng.choice(members[side]) for side in divmod(n // count, 6)] for n in range(36 * count)])
        return Table(single.rows[picks, 0].flatten(1)[:, None], torch.arange(36 * count) // count)

    _, lit, dark = next(tasks(LOW_LIGHT))
    yield "36 classes", in_pairs(lit, 8), in_pairs(dark, 10)


def fitted(source, labelled=None):
    width, emphasis = source.rows.shape[2], default_model().frozen.emphasis()
    columns = Columns(Spec(width, 1), emphasis.repeat(width // len(emphasis)))
    method = methods.create("ridge", columns, int(max(source.labels.max(), *(labelled or source).labels)) + 1)
    method.fit(Tables([source], source.rows[:1], labelled))
    return method


def adapted(plain, target, labelled=None, mix=None):
    method = copy.deepcopy(plain)
    method.refit(Tables([], target.rows, labelled))
    self_train_on(target.rows[:, 0], method, mix)
    return method


def some(clips, chosen):
    return Table(clips.rows[chosen], clips.labels[chosen])


def without(clips, chosen):
    return some(clips, np.setdiff1d(range(len(clips.labels)), chosen))


def probabilities(method, clips):
    return method.predict(clips.rows[:, 0]).softmax(1)


def scores(method, clips):
    """Top-1, and the mean recall of the classes."""
    is_right = (probabilities(method, clips).argmax(1) == clips.labels).float()
    recalls = [is_right[clips.labels == label].mean() for label in clips.labels.unique()]
    return 100 * np.array([is_right.mean(), np.mean(recalls)])


def interval(values):
    return f"{np.mean(values):+.1f} ± {t.ppf(0.975, len(values) - 1) * sem(values):.1f}"


def line(*cells):
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells), "|", flush=True)


def mixes(of_tasks, count=None):
    """It adapts on a drawn target and is scored on it. For new clips it adapts on half, and is scored on the rest."""
    line("Task", "Unadapted", "Default", "Gain", *(f"{mix}: recall" for mix in MIXES[1:]), "New clips")
    results = []
    for name, source, pool in of_tasks:
        plain, by_mix = fitted(source), defaultdict(list)
        for mix, chosen in draws(pool.labels.numpy(), count or DRAWS):
            target = some(pool, chosen)
            shares = target.labels.bincount(minlength=plain.num_classes) / len(chosen)
            compared = plain, adapted(plain, target), adapted(plain, target, mix=shares)
            by_mix[mix].append([scores(method, target) for method in compared])
            if mix == "even":
                half, rest = some(pool, chosen[::2]), without(pool, chosen[::2])
                compared = plain, adapted(plain, half), adapted(plain, half, mix=shares)
                by_mix["new clips"].append([scores(method, rest) for method in compared])
        results.append(found := np.array([by_mix[mix] for mix in (*MIXES, "new clips")]))
        gains = found[:, :, 1] - found[:, :, 0]
        shown = gains[0, :, 0], *gains[1:-1, :, 1], gains[-1, :, 0]
        line(name, *found[0, :, :2, 0].mean(0), *map(interval, shown))
    line("Target", "Unadapted", "recall", "Default", "recall", "Worst task", "recall", "Mix given", "recall")
    for mix, means in zip((*MIXES, "new clips"), np.mean(results, 2).swapaxes(0, 1), strict=True):
        plain, default, told = means.swapaxes(0, 1)
        line(mix, *plain.mean(0), *default.mean(0), *(default - plain).min(0), *told.mean(0))


def ways_to_label(plain, pool, rng):
    """The positions of the clips that get a label, and how many of every ten labels are wrong."""
    order, first = rng.permutation(len(pool.labels)), pool.labels[rng.integers(len(pool.labels))]
    is_first = (pool.labels[order] == first).numpy()
    beliefs, emphasis = probabilities(adapted(plain, pool), pool), default_model().frozen.emphasis()
    yield "20 from the review page", labelling_order(pool.rows[:, 0], emphasis, beliefs, pool.labels < 0)[:20], 0
    yield "20 at random", order[:20], 0
    yield "20, one in ten wrong", order[:20], 1
    yield "20 that omit a class", order[~is_first][:20], 0
    yield "3 of one class", order[is_first][:3], 0
    yield "10 of one class", order[is_first][:10], 0


def labels():
    """Labels are for three quarters of a target. The last quarter is neither labelled nor adapted on."""
    results = defaultdict(list)
    for _, source, whole in tasks(REAL):
        plain, found = fitted(source), defaultdict(list)
        for rng in map(np.random.default_rng, range(DRAWS)):
            seen = rng.permutation(len(whole.labels))[: 3 * len(whole.labels) // 4]
            pool, new = some(whole, seen), without(whole, seen)
            found["none"].append([scores(adapted(plain, pool), clips) for clips in (pool, new)])
            for way, chosen, wrong in ways_to_label(plain, pool, rng):
                given = some(pool, chosen)
                given.labels[::10] = (given.labels[::10] + wrong) % plain.num_classes
                found[way].append([scores(adapted(plain, pool, given), clips) for clips in (pool, new)])
        for way, values in found.items():
            results[way].append(np.mean(values, 0))
    line("Labels", "Errors on the target", "Errors on new clips", "Their mean recall", "Worst task's gain in it")
    for way, values in results.items():
        (seen, _), (new, recall) = np.mean(values, 0)
        line(way, 100 - seen, 100 - new, recall, np.subtract(values, results["none"])[:, 1, 1].min())


def trust(pairs=REAL + LOW_LIGHT):
    """Sources of few clips supply the failed runs."""
    runs = []
    for _, source, pool in tasks(pairs):
        for size in (2, 3, 5, 10, None):
            for seed, (_, chosen) in enumerate(each for each in draws(pool.labels.numpy(), 3) if each[0] in MIXES[:4]):
                rng, target = np.random.default_rng(seed), some(pool, chosen)
                members = [rng.permutation(np.flatnonzero(source.labels == each)) for each in source.labels.unique()]
                plain = fitted(some(source, np.concatenate([each[:size] for each in members])))
                after, before = probabilities(method := adapted(plain, target), target), probabilities(plain, target)
                signs = {
                    "confidence": after.amax(1).mean(),
                    "classes kept": (after.argmax(1) == before.argmax(1)).float().mean(),
                    "their mean": soundness(after, before),
                    "agreement of parts": agreement_of_parts(
                        plain.source_weights, (target.rows[:, 0] - plain.centre) * plain.scale
                    ),
                    "classes in use": information(torch.eye(plain.num_classes)[after.argmax(1)])
                    / np.log(plain.num_classes),
                }
                runs.append((size or "all", scores(method, target)[0], verdict_on(after, before), signs))
    sizes, top1, verdicts, signs = zip(*runs, strict=True)
    sizes, top1, verdicts = np.array(sizes, str), np.array(top1), np.array(verdicts)
    print(f"{len(runs)} runs, of which {np.mean(top1 >= GOOD):.0%} reach {GOOD}.")
    for sign in signs[0]:
        print(f"{sign}: AUROC {roc_auc_score(top1 >= GOOD, [float(each[sign]) for each in signs]):.2f}")
    for verdict in np.unique(verdicts):
        own = top1[verdicts == verdict]
        print(f"{verdict}: {len(own)} runs, mean top-1 {own.mean():.1f}, {np.mean(own >= GOOD):.0%} reach {GOOD}")
    excess = 100 * np.array([float(each["confidence"]) for each in signs]) - top1
    for size in np.unique(sizes):
        own = excess[sizes == size]
        print(f"{size} clips a class: confidence less top-1 {own.mean():+.1f}, off by {abs(own).mean():.1f} in a run")


def unfamiliar(pairs=REAL + LOW_LIGHT):
    """In the tasks of five classes or more, a fifth of the classes is left out of training, five times."""
    line("Task", "AUROC in percent", "Of low confidence", "New clips flagged", "Known clips flagged")
    results = []
    for name, source, target in tasks(pairs):
        if (classes := len(source.labels.unique())) < 5:
            continue
        figures = []
        for turn in range(5):
            known = torch.tensor([label for label in range(classes) if label % 5 != turn])
            taught, is_new = some(source, torch.isin(source.labels, known)), ~torch.isin(target.labels, known)
            taught = Table(taught.rows, torch.searchsorted(known, taught.labels))
            beliefs = probabilities(adapted(fitted(taught), target), target)
            familiarity = Familiarity(len(known), source.rows.shape[2])
            familiarity.learn_source(taught.rows[:, 0], taught.labels, default_model().frozen.emphasis())
            familiarity.learn_target(target.rows[:, 0], beliefs)
            score = familiarity(target.rows[:, 0])
            flagged = [(score[side] > UNFAMILIAR).float().mean() for side in (is_new, ~is_new)]
            figures.append([roc_auc_score(is_new, score), roc_auc_score(is_new, -beliefs.amax(1)), *flagged])
        results.append(100 * np.mean(figures, 0))
        line(name, *results[-1])
    line("Mean", *np.mean(results, 0))


def rare():
    """Each class in turn is cut down to one clip in thirty."""
    line("Recall of the rare class", "Unadapted", "Default", "Its true share given", "A tenth of that given")
    results = []
    for _, source, pool in tasks(REAL):
        plain, found = fitted(source), []
        for turn, rng in enumerate(map(np.random.default_rng, range(DRAWS))):
            own, others = (np.flatnonzero((pool.labels == turn % plain.num_classes) == side) for side in (True, False))
            target = some(pool, np.append(others, rng.choice(own, count := max(round(len(others) / 29), 1), False)))
            shares = target.labels.bincount(minlength=plain.num_classes).float()
            too_low = shares.index_fill(0, target.labels[-1], count / 10)
            compared = (
                plain,
                *(adapted(plain, target, mix=mix) for mix in (None, shares / shares.sum(), too_low / too_low.sum())),
            )
            found.append([scores(method, some(target, slice(-count, None)))[0] for method in compared])
        results.append(np.mean(found, 0))
    line("Mean", *np.mean(results, 0))
    line("Worst task's gain", *(np.array(results) - np.array(results)[:, :1]).min(0))


def new_class():
    """In the tasks of five classes or more, each class in turn is left out of the source, and brought by labels."""
    line("Labels", "Recall of the new class's other clips", "Of the known classes", "Of those without the new class")
    for count in (1, 3, 5):
        results = []
        for _, source, pool in tasks(REAL):
            for new in range(classes) if (classes := len(source.labels.unique())) >= 5 else ():
                chosen = np.random.default_rng(new).choice(np.flatnonzero(pool.labels == new), count, False)
                plain, rest = fitted(some(source, source.labels != new), some(pool, chosen)), without(pool, chosen)
                method, known = adapted(plain, pool), some(rest, rest.labels != new)
                control = adapted(fitted(Table(*_without_class(source, new))), pool)
                own = scores(method, some(rest, rest.labels == new))[0]
                results.append([own, scores(method, known)[1], scores(control, Table(*_without_class(known, new)))[1]])
        line(str(count), *np.mean(results, 0))


def _without_class(clips, label):
    kept = some(clips, clips.labels != label)
    return kept.rows, kept.labels - (kept.labels > label).long()


def held_out():
    mixes(tasks(HELD_OUT))
    trust(HELD_OUT)
    unfamiliar(HELD_OUT)


PARTS = {
    "real": lambda: mixes(tasks(REAL)),
    "weizmann": lambda: mixes(tasks(WEIZMANN)),
    "low-light": lambda: mixes(tasks(LOW_LIGHT)),
    "many-classes": lambda: mixes(many_classes(), 6),
    "labels": labels,
    "rare": rare,
    "new-class": new_class,
    "trust": trust,
    "unfamiliar": unfamiliar,
}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for part in sys.argv[2:] or PARTS:
        print(f"\n{part}")
        (PARTS | {"held-out": held_out})[part]()
