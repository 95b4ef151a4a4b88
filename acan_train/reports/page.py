"""One self-contained HTML page for a run or a sweep, with its figures saved beside it too."""

import base64
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from acan_data.errors import AcanError
from acan_data.system.ownership import Outputs
from acan_train.models.saving import load_model
from acan_train.reports import figures
from acan_train.reports.run_figures import CAPTIONS, ReportOptions, figures_of
from acan_train.reports.summary import summary_of
from acan_train.runs.folder import RunFolder
from acan_train.runs.settings import described, differences, plugin_versions
from acan_train.runtime.global_state import default_device
from acan_train.sweeps.notes import notes
from acan_train.sweeps.plan import SUFFIX, Direction, Plan, read_plan
from acan_train.sweeps.results import cells
from acan_train.sweeps.tables import grids


def write_report(folder: Path, options: ReportOptions) -> Path:
    plans = [read_plan(path) for path in sorted(folder.glob(f"*{SUFFIX}"))]
    if not plans and not RunFolder(folder).finished:
        raise AcanError(f"{folder} is neither a finished run nor a sweep.")
    first_seeds = (
        next((job.folder.path for job in plan.jobs_of(row, direction, folder) if job.metrics()), None)
        for plan in plans
        for direction in plan.directions
        for row in plan.recipes
    )
    runs = list(dict.fromkeys(filter(None, first_seeds))) if plans else [folder]
    Outputs(folder).claim(
        [
            folder / "report.html",
            *(file for plan in plans for d in plan.directions for file in _files(folder, _comparison_name(plan, d))),
        ]
    )
    for run in runs:
        Outputs(run).claim(file for name in CAPTIONS for file in _files(run, name))
    with matplotlib.rc_context(figures.STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page shows SVG, whose text the browser draws.
        tables = [_table(plan, folder) for plan in plans]
        sections = [_section(RunFolder(run), run.relative_to(folder).as_posix(), options) for run in runs]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("acan_train.reports"), autoescape=True)
    page = environment.get_template("report.html").render(title=folder.resolve().name, tables=tables, runs=sections)
    Outputs(folder).write(folder / "report.html", page)
    return folder / "report.html"


def _table(plan: Plan, folder: Path) -> dict[str, Any]:
    columns = [cells(plan, direction, folder) for direction in plan.directions]
    images = [
        _image(
            folder,
            _comparison_name(plan, direction),
            figures.comparison(column),
            str(direction),
            "Each dot on the left is one seed's score. Trust a gain only if its 95% interval does not cross zero.",
        )
        for direction, column in zip(plan.directions, columns, strict=True)
        if any(cell.runs for cell in column)
    ]
    return {"name": plan.name, "grids": grids(plan, columns), "notes": notes(plan, columns), "images": images}


def _section(run: RunFolder, name: str, options: ReportOptions) -> dict[str, Any]:
    metrics, settings = run.read_metrics(), run.read_settings()
    model, today = load_model(run.path, default_device()), plugin_versions(metrics.method, metrics.encoder)
    drawn = figures_of(run, metrics, model, options)
    return {
        "name": name,
        "summary": summary_of(metrics, model.config, described(differences(settings.plugins, today))),
        "recipe": settings.recipe_yaml(for_sharing=True),
        "images": [_image(run.path, file, figure, *CAPTIONS[file]) for file, figure in drawn],
    }


def _comparison_name(plan: Plan, direction: Direction) -> str:
    return f"{plan.name}-{direction.source}-to-{direction.target}"


def _files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / "figures" / f"{name}.png", folder / "figures" / f"{name}.svg"


def _image(folder: Path, name: str, figure: Figure, caption: str, advice: str) -> dict[str, str]:
    png, svg = _files(folder, name)
    for path in (png, svg):
        figure.savefig(buffer := BytesIO(), format=path.suffix[1:], dpi=130)
        Outputs(folder).write(path, buffer.getvalue())
    return {"caption": caption, "advice": advice, "svg": base64.b64encode(svg.read_bytes()).decode()}
