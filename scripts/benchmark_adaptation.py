"""The test bed of docs/results.md: methods on stored features, over many drawn mixes of classes.

    python scripts/benchmark_adaptation.py LOW_LIGHT REAL_PAIRS [PART...]

REAL_PAIRS is from build_real_pairs.py. The first run encodes about 960 clips, and later ones take minutes. A method
adapts on a drawn target without its labels, and is scored on those same clips.
"""

import copy
import sys
from collections import defaultdict
from functools import cache
from types import SimpleNamespace

import numpy as np
import torch
from class_mixes import MIXES, draws
from scipy.stats import sem, t
from sklearn.metrics import roc_auc_score

from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_data.sources.low_light import Camera
from acan_train import methods, recipes
from acan_train.encoders import Spec
from acan_train.features.adapter import Adapter, Rows
from acan_train.methods import Batch, Table, Tables
from acan_train.methods.shot import SHOT
from acan_train.models.familiarity import UNFAMILIAR, Familiarity
from acan_train.models.inputs import Inputs, reader_for
from acan_train.review.order import labelling_order
from acan_train.runs.starting import start
from acan_train.runs.task import Task
from acan_train.runtime.hardware import process_state, start_accelerator
from acan_train.runtime.processes import ALONE
from acan_train.training.statistics import estimate_statistics, hold_back
from acan_train.training.stepper import Stepper

WIDTHS, DRAWS, SLOW_DRAWS, STEPS = [2048, 512], 30, 2, 300


@cache
def default_model():
    task = Task.between(open_dataset(sys.argv[1]), ["lit"], "dark")
    return start(recipes.complete(recipes.load("default")), task, process_state().device)


@cache
def table(domain, *classes):
    """All of a domain's clips, but for the low-light benchmark, whose held-out splits stay unseen."""
    is_low_light, rows, labels = domain in ("lit", "dark"), [], []
    dataset = open_dataset(sys.argv[1 if is_low_light else 2])
    for name in ["train"] if is_low_light else dataset.domain(domain).splits:
        split = dataset.split(domain, name).labelled(classes or dataset.classes_in(domain, "train"))
        rows.append(reader_for(default_model(), dataset, 0).training_table(split, "clip").whole()[:, 0])
        labels += split.labels
    return Table(torch.cat(rows), torch.tensor(labels))


def in_pairs(single, count):
    """64 synthetic classes from 8 real ones: a clip of one class beside a clip of another."""
    rng, members = np.random.default_rng(0), [np.flatnonzero(single.labels == label) for label in range(8)]
    picks = np.array([[rng.choice(members[side]) for side in divmod(n // count, 8)] for n in range(64 * count)])
    return Table(single.rows[picks, 0].flatten(1)[:, None], torch.arange(64 * count) // count)


def tasks():
    yield "lit → dark", table("lit"), table("dark")
    yield "HMDB → ARID", table("hmdb"), table("arid")
    yield "ARID → HMDB", table("arid"), table("hmdb")
    yield "easy pair", table("easy-a"), table("easy-b")
    yield "64 classes", in_pairs(table("lit"), 10), in_pairs(table("dark"), 20)


def new(name, source, kind=Rows, **options):
    width = source.rows.shape[2]
    emphasis = default_model().frozen.emphasis().repeat(width // sum(WIDTHS)) if width > 1024 else torch.ones(width)
    backbones = SimpleNamespace(spec=Spec(width, 1), emphasis=lambda: emphasis)
    return methods.create(name, kind(backbones), int(source.labels.max()) + 1, **options)


def ridge(sources, target, labelled=None):
    method = new("ridge", sources[0])
    method.fit(Tables(sources, target.rows, labelled))
    return method


def refitted(method, target, mix=None):
    method.refit(Tables([], target.rows, mix=mix))
    return method


def stepped(name, source, target, seed=0):
    torch.manual_seed(seed)
    method, balance = new(name, source, Adapter, dropout=0.8), 1 / source.labels.bincount()[source.labels]
    stepper = Stepper(method, recipes.load("xclip", {"seed": seed}), STEPS, start_accelerator("fp32"))
    for step in range(STEPS):
        ours, theirs = balance.multinomial(32, replacement=True), torch.randint(len(target.rows), (32,))
        with torch.enable_grad():
            stepper(Batch(source.rows[ours, 0], source.labels[ours], target.rows[theirs, 0]), step)
    return method.eval()


def with_statistics(method, clips):
    method, rows = copy.deepcopy(method), clips.rows[:, 0]
    videos = SimpleNamespace(split=rows, draw=lambda picks: rows[[pick.video for pick in picks]][None])
    estimate_statistics(method, Inputs(videos, lambda batch: batch, 0), 0, ALONE)
    return method


def only_xclip(clips):
    return Table(clips.rows.unflatten(2, (-1, sum(WIDTHS)))[..., WIDTHS[0] :].flatten(2), clips.labels)


def some(clips, chosen):
    return Table(clips.rows[chosen], clips.labels[chosen])


def judged(method, target):
    """Top-1, mean confidence, and how well confidence ranks right answers above wrong ones."""
    confidence, predicted = method.predict(target.rows[:, 0]).softmax(1).max(1)
    right = (predicted == target.labels).numpy()
    ranking = roc_auc_score(right, confidence) if 0 < right.mean() < 1 else np.nan
    return 100 * np.array([right.mean(), confidence.mean(), ranking])


def default_rows(source):
    method = ridge([source], source)
    plain, classes = method.without_adaptation(), method.num_classes
    return {
        "no adaptation": lambda target: judged(plain, target),
        "default": lambda target: judged(refitted(method, target), target),
        "mix given": lambda target: judged(
            refitted(method, target, target.labels.bincount(minlength=classes) / len(target.labels)), target
        ),
    }


def statistics_rows(source):
    plain = with_statistics(stepped("source-only", source, source), source)

    def held_back(target):
        hold_back(method := with_statistics(plain, target), plain)
        return judged(method, target)

    return {
        "source-only": lambda target: judged(plain, target),
        "statistics, held back": held_back,
        "statistics, whole": lambda target: judged(with_statistics(plain, target), target),
    }


def infomax_rows(source):
    source = only_xclip(source)
    plain = with_statistics(stepped("source-only", source, source), source)

    def infomax(target):
        return judged(with_statistics(stepped("infomax", source, target), target), target)

    return {
        "source-only on X-CLIP": lambda target: judged(plain, only_xclip(target)),
        "infomax on X-CLIP": lambda target: infomax(only_xclip(target)),
    }


def compare(rows_for, count):
    """The first row's top-1, and each other's paired difference from it."""
    cells = defaultdict(list)
    for task, source, pool in tasks():
        rows, scores = rows_for(source), defaultdict(list)
        for mix, chosen in draws(pool.labels.numpy(), count):
            scores[mix].append([row(some(pool, chosen)) for row in rows.values()])
        for number, row in enumerate(rows):
            own, base = ([np.array(scores[mix])[:, at] for mix in MIXES] for at in (number, 0))
            gains = [(ours - theirs)[:, 0] for ours, theirs in zip(own, base, strict=True)]
            shown = map(interval, gains) if number else (f"{cell[:, 0].mean():.1f}" for cell in own)
            print(f"| {task} | {row} |", " | ".join(shown), "|", flush=True)
            cells[row].append(
                [
                    [gain.mean(), *np.ma.masked_invalid(cell).mean(0).filled(np.nan)]
                    for gain, cell in zip(gains, own, strict=True)
                ]
            )
    for row, values in cells.items():
        gain, top1, confidence, ranking = np.moveaxis(values, 2, 0)
        print(
            f"{row}: uneven {gain[:, 1:].mean():+.1f}, worst {gain[:, 1:].min():+.1f}; top-1 {top1.mean():.1f}, "
            f"confidence {confidence.mean():.1f}, AUROC {np.nanmean(ranking):.1f}; confidence less top-1 by task "
            f"{(confidence - top1).mean(1).round(1)}, at worst {abs(confidence - top1).max():.1f}"
        )


def interval(gains):
    return f"{np.mean(gains):+.1f} ± {t.ppf(0.975, len(gains) - 1) * sem(gains):.1f}"


def labels():
    """A third of a draw is held out for scoring. Labels are for the rest, chosen at random or by `acan review`."""
    emphasis, overall = default_model().frozen.emphasis(), []
    for task, source, whole in list(tasks())[:3]:
        tails = [chosen for mix, chosen in draws(whole.labels.numpy(), DRAWS) if mix == "long tail"]
        for mix, targets in {"whole": [np.arange(len(whole.labels))] * DRAWS, "long tail": tails}.items():
            scores = []
            for seed, target in enumerate(targets):
                order = np.random.default_rng(seed).permutation(target)
                held_out, pool = some(whole, order[: len(order) // 3]), some(whole, order[len(order) // 3 :])
                without, rows = ridge([source], pool), pool.rows[:, 0]
                ruled = labelling_order(rows, emphasis, without.predict(rows).softmax(1), pool.labels < 0)
                choices = [first[:count] for first in (list(range(len(rows))), ruled) for count in (10, 20, 50)]
                learned = [ridge([source], pool, some(pool, chosen)) for chosen in choices]
                scores.append([judged(method, held_out)[0] for method in (without, *learned)])
            none, random, ruled = np.split(np.array(scores), [1, 4], axis=1)
            cells = [
                f"{ours.mean():.1f}, {interval(ours - theirs)}" for ours, theirs in zip(ruled.T, random.T, strict=True)
            ]
            print(f"| {task} | {mix} | {none.mean():.1f} |", " | ".join(cells), "|", flush=True)
            overall.append(ruled - random)
    print("The rule over random:", *map(interval, np.mean(overall, 0).T))


def source_free():
    """An adapter that learned on the source alone, then SHOT on the dark clips."""
    source, target, scores = table("lit"), table("dark"), defaultdict(list)
    for seed in range(3):
        method = with_statistics(stepped("source-only", source, source, seed), source)
        scores["unadapted"].append(judged(method, target)[0])
        scores["statistics, whole"].append(judged(with_statistics(method, target), target)[0])
        (shot := SHOT(method)).begin(0, len(target.rows))
        recipe = recipes.load("shot", {"encode_once": 1, "seed": seed})
        stepper = Stepper(shot, recipe, recipe.max_steps, start_accelerator("fp32"))
        for step in range(recipe.max_steps):
            chosen = torch.randperm(len(target.rows))[: recipe.batch_size]
            with torch.enable_grad():
                stepper(Batch(chosen[:0], chosen[:0], target.rows[chosen, 0], target_indices=chosen), step)
        scores["shot"].append(judged(with_statistics(method.eval(), target), target)[0])
    for row, values in scores.items():
        print(f"{row}: {np.mean(values):.1f}, gain {interval(np.subtract(values, scores['unadapted']))}")


def sources():
    """ARID as a second source of three of the ten classes."""
    both = [table("lit"), table("arid", *open_dataset(sys.argv[1]).manifest.classes)]
    pooled, target = [Table(*map(torch.cat, zip(*both, strict=True)))], table("dark")
    for row, given in {"lit alone": both[:1], "pooled": pooled, "two sources": both}.items():
        print(f"{row}: {judged(ridge(given, target), target)[0]:.1f} on {len(target.labels)} clips")


def unfamiliar():
    """Three of the ten classes are left out of training, ten times."""
    source, target, figures = table("lit"), table("dark"), []
    for seed in range(10):
        known = torch.tensor(np.sort(np.random.default_rng(seed).permutation(10)[:7]))
        taught, is_new = some(source, torch.isin(source.labels, known)), ~torch.isin(target.labels, known)
        taught, familiarity = Table(taught.rows, torch.searchsorted(known, taught.labels)), Familiarity(7, sum(WIDTHS))
        probabilities = ridge([taught], target).predict(target.rows[:, 0]).softmax(1)
        familiarity.learn_source(taught.rows[:, 0], taught.labels, default_model().frozen.emphasis())
        familiarity.learn_target(target.rows[:, 0], probabilities)
        score = familiarity(target.rows[:, 0])
        flagged = [(score[side] > UNFAMILIAR).float().mean() for side in (is_new, ~is_new)]
        figures.append([roc_auc_score(is_new, score), roc_auc_score(is_new, -probabilities.amax(1)), *flagged])
    print("AUROC {:.2f}, of confidence {:.2f}; flagged: new {:.0%}, known {:.0%}".format(*np.mean(figures, 0)))


def stills():
    """Each clip's middle frame, held still. The target's are darkened, with new noise in every frame."""
    dataset, model, rng, sides = open_dataset(sys.argv[1]), default_model(), np.random.default_rng(0), []
    for name, gain in (("train", None), ("validation", 0.03)):
        clips, rows = Clips(dataset.split("lit", name), model.config.shape), []
        for first in range(0, len(clips), 8):
            batch = torch.cat([clips.for_scoring(at, 1) for at in range(len(clips))[first : first + 8]])
            batch = batch[:, :, [8] * 16]
            rows.append(
                model.from_any_clips(torch.from_numpy(Camera().darken(batch.numpy(), gain, rng)) if gain else batch)
            )
        sides.append(Table(torch.cat(rows)[:, None], torch.tensor(clips.split.labels)))
    for row, (source, target) in {"both backbones": sides, "X-CLIP alone": map(only_xclip, sides)}.items():
        method = ridge([source], target)
        before, after = (judged(each, target)[0] for each in (method.without_adaptation(), method))
        print(f"{row}: {before:.1f} unadapted, {after:.1f} adapted, on {len(target.labels)} clips")


PARTS = {
    "default": lambda: compare(default_rows, DRAWS),
    "statistics": lambda: compare(statistics_rows, DRAWS // 5),
    "infomax": lambda: compare(infomax_rows, SLOW_DRAWS),
    "labels": labels,
    "source-free": source_free,
    "sources": sources,
    "unfamiliar": unfamiliar,
    "stills": stills,
}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for part in sys.argv[3:] or PARTS:
        print(f"\n{part}")
        PARTS[part]()
