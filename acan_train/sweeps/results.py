"""A sweep's scores, gathered into cells."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.table import read_hits
from acan_train.sweeps import paper
from acan_train.sweeps.plan import Direction, Job, Plan
from acan_train.sweeps.rows import closest


@dataclass(frozen=True)
class Scored:
    """One finished run."""

    top1: float
    videos: int
    split: str
    hits: list[bool] | None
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
    direction: Direction
    runs: list[Scored]
    outdated: int
    """Finished runs that are left out, because their settings, weights or plugins are not today's."""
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
    def collapsed(self) -> int:
        return sum(run.collapsed for run in self.runs)


def cells(plan: Plan, direction: Direction, out: Path) -> list[Cell]:
    jobs = {row: plan.jobs_of(row, direction, out) for row in plan.recipes}
    runs = {row: _scored(jobs[row]) for row in jobs}
    published = {} if direction.partial else paper.figures(direction.kind, direction.source, direction.target)
    upper_bounds = [row for row, recipe in plan.recipes.items() if recipe.method == "target-only"]
    table = []
    for row, recipe in plan.recipes.items():
        baseline, upper = plan.baselines.get(row), closest(plan.recipes, row, upper_bounds)
        gain = _gain(runs[row], runs[baseline]) if baseline else None
        gap = _gain(runs[upper], runs[baseline]) if baseline and upper else None
        # A share of a gap that may be nothing would be noise, and could be any number.
        closed = 100 * gain.points / gap.points if gain and gap and gap.interval and gap.interval[0] > 0 else None
        name = f"{row} (oracle)" if recipe.selection == "oracle" else row
        outdated = sum(job.folder.finished and job.clashes for job in jobs[row])
        table.append(Cell(name, direction, [*runs[row].values()], outdated, baseline, gain, closed, published.get(row)))
    return table


def _scored(jobs: list[Job]) -> Runs:
    return {
        job.settings.recipe.seed: Scored(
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
