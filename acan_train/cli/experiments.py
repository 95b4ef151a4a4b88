"""`acan sweep` and `acan report`"""

import re
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acan_data.errors import AcanError, listing, unknown
from acan_train.cli.arguments import Assignments, Cache, MovedData, Workers

Names = list[str] | None


def sweep(
    data: Annotated[list[str], Option(help="A built dataset. Repeatable.")],
    out: Annotated[Path, Option(help="The folder for runs and tables. Sweeps that share it share their runs.")],
    table: Annotated[str | None, Option(help="One of the paper's tables: III, IV, V, VI or VII.")] = None,
    recipe: Annotated[Names, Option(help="A recipe's name or file. Each gets a row. Repeatable.")] = None,
    direction: Annotated[
        Names, Option(help="SOURCE:TARGET, or A+B:TARGET. Repeatable. By default, the table's.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How many seeds, counted from 0 or from --set seed.")] = 5,
    vary: Annotated[Names, Option(help="KEY=A,B,C: a row of each recipe for each value. Repeatable.")] = None,
    baseline: Annotated[
        str | None, Option(help="The row to compare the others with. By default, a source-only row.")
    ] = None,
    weights: Annotated[Names, Option(help="ENCODER=PATH, such as mfnet=weights.pth. Repeatable.")] = None,
    assignments: Assignments = None,
    part: Annotated[str, Option("--slice", help="I/N: run only every Nth job from the Ith, counted from 0.")] = "0/1",
    jobs: Annotated[int | None, Option(min=1, help="Runs at one time. By default, one on each GPU.")] = None,
    workers: Workers = None,
    cache: Cache = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and their cost, without training.")] = False,
) -> None:
    """Train several recipes on several seeds, and compare them in tables (Markdown, CSV and LaTeX)."""
    from acan_data.store.dataset import open_dataset
    from acan_data.system.ownership import Outputs
    from acan_train import recipes
    from acan_train.sweeps import runner
    from acan_train.sweeps.cost import cost_table
    from acan_train.sweeps.paper import TABLES, Table
    from acan_train.sweeps.plan import Plan, find_directions
    from acan_train.sweeps.rows import choose_baselines, load_rows, shown
    from acan_train.sweeps.tables import write_tables

    if table and table.upper() not in TABLES:
        raise unknown("table", table, TABLES)
    if not (table or recipe):
        raise AcanError("Say what to run with --table or --recipe.")
    chosen, share = TABLES[table.upper()] if table else Table([], []), _slice(part)
    files = {encoder: path for encoder, _, path in (text.partition("=") for text in weights or [])}
    overrides = recipes.parse_assignments(assignments or [])
    rows = load_rows(chosen.recipes + (recipe or []), overrides, files, vary or [])
    first_seed = next(iter(rows.values()))["seed"] if "seed" in overrides else 0
    plan = Plan(
        name=f"table-{table.upper()}" if table else "results",
        recipes={row: settings | {"seed": 0} for row, settings in rows.items()},
        baselines=choose_baselines(rows, baseline),
        directions=find_directions(direction or chosen.directions, list(map(open_dataset, data)), not direction),
        seeds=list(range(first_seed, first_seed + seeds)),
        overrides=[shown(*setting) for setting in overrides.items()],
    ).settle_in(out)
    mine, slots, failures = plan.jobs(out)[share], runner.slots(runner.visible_gpus(), jobs), []
    if dry_run:
        print(*(f"{'finished' if job.metrics() else 'to run  '} {job.folder.path}" for job in mine), sep="\n")
        print(cost_table([job for job in mine if not job.metrics()], max(len(runner.visible_gpus()), 1)))
    else:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # Ends the running jobs too.
        failures = runner.run_jobs(mine, slots, runner.job_flags(slots, workers, cache), Outputs(out))
    print(f"{write_tables(plan, out)}\nThe tables are {out / plan.name}.md, .csv and .tex.")
    if failures:
        raise AcanError(listing(f"{len(failures)} of {len(mine)} runs failed:", failures))


def report(
    folder: Annotated[Path, Argument(help="A finished run, or a sweep.")],
    data: MovedData = None,
    videos: Annotated[int, Option(min=2, help="At most this many videos of each domain in the t-SNE.")] = 300,
    clip: Annotated[str | None, Option(help="The name of the target clip for the correlation map.")] = None,
    pixel: Annotated[
        tuple[float, float, float], Option(help="The correlation map's pixel: its time, y and x, each from 0 to 1.")
    ] = (0.4, 0.5, 0.5),
) -> None:
    """Write report.html, which explains a run's or a sweep's results with figures."""
    from acan_train.reports.page import write_report
    from acan_train.reports.run_figures import ReportOptions

    if not all(0 <= value <= 1 for value in pixel):
        raise AcanError(f"--pixel takes three numbers from 0 to 1, not {pixel}.")
    print(f"Wrote {write_report(folder, ReportOptions(data, videos, clip, pixel))}.")


def _slice(text: str) -> slice:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise AcanError(f"--slice takes I/N with I from 0 to N - 1, not {text!r}.")
    return slice(int(match[1]), None, int(match[2]))
