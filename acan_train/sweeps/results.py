"""A sweep's scores, gathered into cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.table import read_hits
from acan_train.sweeps import paper
from acan_train.sweeps.plan import Direction, Job, Plan
from acan_train.sweeps.rows import closest, knowledge_of


@dataclass(frozen=True)
class Scored:
    """One finished run."""

    seed: int
    top1: float
    videos: int
    split: str
    hits: Sequence[float] | None
    """Runs of format 1 kept no predictions."""
    collapsed: bool


Runs = dict[int, Scored]
"""By seed."""


@dataclass(frozen=True)
class Gain:
    points: float
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class Cell:
    """Anything that was not run, or cannot be worked out, is None."""

    row: str
    direction: Direction | None
    """None for all directions together."""
    knows: str
    """What it knows or assumes about the target."""
    runs: list[Scored]
    missing: dict[int, str]
    """By seed, why a run has no score here."""
    baseline: str | None
    gain: Gain | None
    gap_closed: float | None
    paper: str | None

    @property
    def mean(self) -> float | None:
        return fmean(run.top1 for run in self.runs) if self.runs else None

    @property
    def std(self) -> float | None:
        return stdev(run.top1 for run in self.runs) if len(self.runs) > 1 else None

    @property
    def videos(self) -> int | None:
        return self.runs[0].videos if self.runs else None

    @property
    def why_empty(self) -> str:
        """In a few words. Empty if it has a score."""
        return "" if self.runs else ", ".join(dict.fromkeys(why.partition(":")[0] for why in self.missing.values()))

    @property
    def collapsed(self) -> int:
        return sum(run.collapsed for run in self.runs)


def cells(plan: Plan, direction: Direction, out: Path) -> list[Cell]:
    jobs = {row: plan.jobs_of(row, direction, out) for row in plan.recipes}
    runs = {row: _scored(jobs[row]) for row in jobs}
    missing = {
        row: {
            seed: _why_missing(job, usual)
            for seed, job, usual in zip(plan.seeds, jobs[row], plan.usual_jobs_of(row, direction, out), strict=True)
            if seed not in runs[row]
        }
        for row in jobs
    }
    published = {} if direction.partial else paper.figures(direction.kind, direction.source, direction.target)
    return _cells(plan, direction, runs, missing, published)


def _why_missing(job: Job, usual: Job) -> str:
    """`usual` is the same job in the folder that it would have had, if another run had not taken that."""
    if job.metrics():
        return "no score: the target has no labelled test split"
    if job.folder.has_work and not job.clashes:
        return "not finished"
    if changed := next((each for each in (job, usual) if each.clashes), None):
        return f"changed since it was run: {', '.join(changed.differing_keys)}"
    return f"failed or stopped: see {job.log.name} beside its folder" if job.log.exists() else "not run"


def overall(plan: Plan, columns: Sequence[Sequence[Cell]]) -> list[Cell]:
    """Over the seeds that a row has finished in every direction."""
    runs = {}
    for row, own in zip(plan.recipes, zip(*columns, strict=True), strict=True):
        by_seed = [{run.seed: run for run in cell.runs if run.hits is not None} for cell in own]
        seeds = [seed for seed in plan.seeds if all(seed in each for each in by_seed)]
        runs[row] = {seed: _joined(plan.directions, [each[seed] for each in by_seed]) for seed in seeds}
    missing = {row: dict.fromkeys(set(plan.seeds) - runs[row].keys(), "not run in every direction") for row in runs}
    return _cells(plan, None, runs, missing, {})


def _joined(directions: list[Direction], runs: list[Scored]) -> Scored:
    """Each target video counts once, with its mean over the sources that were adapted to it."""
    by_target = defaultdict(list)
    for direction, run in zip(directions, runs, strict=True):
        by_target[direction.checksum, direction.target].append(run.hits or ())
    hits = np.concatenate([np.mean(each, axis=0) for each in by_target.values()]).tolist()
    return Scored(runs[0].seed, 100 * fmean(hits), len(hits), runs[0].split, hits, any(run.collapsed for run in runs))


def _cells(
    plan: Plan,
    direction: Direction | None,
    runs: dict[str, Runs],
    missing: dict[str, dict[int, str]],
    published: dict[str, str],
) -> list[Cell]:
    upper_bounds = [row for row, recipe in plan.recipes.items() if recipe["method"] == "target-only"]
    table = []
    for row, recipe in plan.recipes.items():
        baseline, upper = plan.baselines.get(row), closest(plan.recipes, row, upper_bounds)
        gain = _gain(runs[row], runs[baseline]) if baseline else None
        gap = _gain(runs[upper], runs[baseline]) if baseline and upper else None
        # A share of a gap that may be nothing would be noise, and could be any number.
        closed = 100 * gain.points / gap.points if gain and gap and gap.interval and gap.interval[0] > 0 else None
        name = f"{row} (oracle)" if recipe.get("selection") == "oracle" else row
        figures = [*runs[row].values()], missing[row], baseline, gain, closed, published.get(row)
        table.append(Cell(name, direction, knowledge_of(recipe), *figures))
    return table


def _scored(jobs: list[Job]) -> Runs:
    return {
        job.settings.recipe["seed"]: Scored(
            job.settings.recipe["seed"],
            metrics.scores.top1,
            metrics.scores.videos,
            metrics.scores.split,
            read_hits(job.folder.predictions) if job.folder.predictions.exists() else None,
            bool(metrics.collapse_warning),
        )
        for job in jobs
        if (metrics := job.metrics()) and metrics.scores
    }


def _gain(runs: Runs, baseline: Runs) -> Gain | None:
    """Over the seeds that both rows have finished, on the same videos."""
    pairs = [(run, baseline[seed]) for seed, run in runs.items() if seed in baseline]
    if not pairs or any(run.split != other.split for run, other in pairs):
        return None
    points = fmean(run.top1 - other.top1 for run, other in pairs)
    if any(run.hits is None or run.videos < 2 for pair in pairs for run in pair):
        return Gain(points, None)
    hits = np.array([[run.hits for run in pair] for pair in pairs], dtype=float)
    return Gain(points, paired_interval(100 * (hits[:, 0] - hits[:, 1])))
