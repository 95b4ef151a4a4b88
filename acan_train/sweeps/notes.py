"""What a reader must know beside a sweep's figures."""

from collections.abc import Callable, Iterator, Sequence

from acan_train import methods
from acan_train.recipes.recipe import Keys
from acan_train.sweeps import paper
from acan_train.sweeps.plan import Direction, Plan
from acan_train.sweeps.results import Cell
from acan_train.sweeps.rows import other_differences

_ARTIFICIAL = {"synthetic": "synthetic data", "low-light": "real footage, synthetic shift"}


def notes(plan: Plan, columns: Sequence[Sequence[Cell]]) -> list[str]:
    return [
        f"Target top-1 in percent: mean ± sample standard deviation over the seeds {', '.join(map(str, plan.seeds))}.",
        "A gain is paired by seed and by video. Its 95% interval allows for other videos and, given two seeds or "
        "more, for other seeds.",
        "Target-only trains on the target's labels.",
        "A gain needs a baseline with the same seeds. The gap closed needs a target-only row that clearly beats it.",
        "Two rows compare their methods alone only if they knew the same about the target.",
        *_about_baselines(plan),
        *_about_recipes(plan),
        *(line for direction in plan.directions for line in _about_data(direction)),
        *(line for column in columns for cell in column for line in _about_runs(cell)),
    ]


def _about_baselines(plan: Plan) -> Iterator[str]:
    if not plan.baselines:
        yield "No row is a baseline, so there are no gains. Add a source-only row, or name one with --baseline."
    for row, baseline in plan.baselines.items():
        if keys := other_differences(plan.recipes[row], plan.recipes[baseline]):
            yield f"{row} differs from {baseline} in these settings, which are not the method's: {', '.join(keys)}."


def _about_recipes(plan: Plan) -> Iterator[str]:
    def rows_where(holds: Callable[[Keys], bool]) -> str:
        rows = [row for row, recipe in plan.recipes.items() if holds(recipe)]
        return "every row" if len(rows) == len(plan.recipes) else ", ".join(rows)

    for rule in sorted({recipe.get("selection", "last") for recipe in plan.recipes.values()}):
        caution = ", which picks by the labels that are scored" if rule == "oracle" else ""
        yield f"Selection rule {rule}{caution}: {rows_where(lambda recipe: recipe.get('selection', 'last') == rule)}."  # noqa: B023
    if validated := rows_where(lambda recipe: recipe["score_split"] == "validation"):
        yield f"Scored on the validation split: {validated}."
    if outlined := rows_where(lambda recipe: methods.is_our_reading(recipe["method"])):
        yield f"Our reading of a method of which only the outline is known: {outlined}."
    if plan.overrides:
        yield f"Every recipe was changed by: {', '.join(plan.overrides)}."
    if random := rows_where(lambda recipe: recipe["weights"] == "none"):
        yield f"From random weights: {random}."


def _about_data(direction: Direction) -> Iterator[str]:
    yield from (f"{direction}: partial data; {reason}." for reason in direction.partial)
    if direction.kind in _ARTIFICIAL:
        yield f"{direction}: {_ARTIFICIAL[direction.kind]}."
    if paper.figures(direction.kind, direction.source, direction.target) and not direction.partial:
        yield f"{direction}: a starred figure is worked out from differences that the paper states."


def _about_runs(cell: Cell) -> Iterator[str]:
    if cell.collapsed:
        yield f"{cell.direction}, {cell.row}: {cell.collapsed} of its runs put the target's videos in few classes."
    for reason in dict.fromkeys(cell.missing.values()):
        seeds = [str(seed) for seed, why in cell.missing.items() if why == reason]
        yield f"{cell.direction}, {cell.row}, {'seeds' if seeds[1:] else 'seed'} {', '.join(seeds)}: {reason}."
