"""A sweep's scores, gathered into cells."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from acan_train.config import Recipe
from acan_train.sweeps import paper
from acan_train.sweeps.plan import Direction, Plan

_ARTIFICIAL = {"synthetic": "synthetic data", "low-light": "real footage, synthetic shift"}


@dataclass(frozen=True)
class Cell:
    """Anything that was not run, or cannot be worked out, is None."""

    row: str
    direction: Direction
    runs: int
    mean: float | None
    std: float | None
    gain: float | None
    gap_closed: float | None
    paper: str | None


def cells(plan: Plan, direction: Direction, out: Path) -> list[Cell]:
    scores = {row: _scores(plan, row, direction, out) for row in plan.recipes}
    published = {} if direction.partial else paper.figures(direction.kind, direction.source, direction.target)
    table = []
    for row, values in scores.items():
        bounds = (_bound(plan, plan.recipes[row], method) for method in ("source-only", "target-only"))
        lower, upper = (scores[bound] if bound else [] for bound in bounds)
        mean = fmean(values) if values else None
        gain = fmean(values) - fmean(lower) if values and lower else None
        gap = _clear_gap(lower, upper)
        closed = 100 * gain / gap if gain is not None and gap else None
        std = stdev(values) if len(values) > 1 else None
        name = f"{row} (oracle)" if plan.recipes[row].selection == "oracle" else row
        table.append(Cell(name, direction, len(values), mean, std, gain, closed, published.get(row)))
    return table


def notes(plan: Plan) -> list[str]:
    lines = [
        f"Target top-1 in percent: mean ± sample standard deviation over up to {plan.seeds} seeds.",
        "Gain and gap are measured against source-only and target-only on the same encoder.",
        "Target-only trains on the target's labels. An empty cell was not run, or is not defined.",
    ]
    for rule in sorted({recipe.selection for recipe in plan.recipes.values()}):
        rows = [row for row, recipe in plan.recipes.items() if recipe.selection == rule]
        caution = ", which picks by the labels that are scored" if rule == "oracle" else ""
        lines.append(
            f"Selection rule {rule}{caution}: {'every row' if len(rows) == len(plan.recipes) else ', '.join(rows)}."
        )
    if validated := [row for row, recipe in plan.recipes.items() if recipe.score_split == "validation"]:
        lines.append(f"Scored on the validation split: {', '.join(validated)}.")
    if plan.overrides:
        lines.append(f"Every recipe was changed by: {', '.join(plan.overrides)}.")
    if random := [row for row, recipe in plan.recipes.items() if recipe.weights == "none"]:
        lines.append(f"From random weights: {'every row' if len(random) == len(plan.recipes) else ', '.join(random)}.")
    for direction in plan.directions:
        lines += [f"{direction}: partial data; {reason}." for reason in direction.partial]
        if direction.kind in _ARTIFICIAL:
            lines.append(f"{direction}: {_ARTIFICIAL[direction.kind]}.")
        if paper.figures(direction.kind, direction.source, direction.target) and not direction.partial:
            lines.append(f"{direction}: a starred figure is worked out from differences that the paper states.")
    return lines


def _scores(plan: Plan, row: str, direction: Direction, out: Path) -> list[float]:
    finished = filter(None, (job.metrics() for job in plan.jobs_of(row, direction, out)))
    return [metrics["target_top1"] for metrics in finished if metrics["target_top1"] is not None]


def _clear_gap(lower: list[float], upper: list[float]) -> float | None:
    """A share of a gap that is within the seeds' spread would be noise, and could be any number."""
    gap = fmean(upper) - fmean(lower) if lower and upper else 0
    return gap if gap > sum(stdev(values) for values in (lower, upper) if len(values) > 1) else None


def _bound(plan: Plan, recipe: Recipe, method: str) -> str | None:
    """The fairest row of this method to compare with: plain features, and the same BatchNorm statistics if any."""
    rows = {
        row: other for row, other in plan.recipes.items() if (other.method, other.encoder) == (method, recipe.encoder)
    }

    def unfairness(row: str) -> tuple[bool, bool]:
        other = rows[row]
        return bool(other.method_options.get("correlation")), other.target_statistics != recipe.target_statistics

    return min(rows, key=unfairness, default=None)
