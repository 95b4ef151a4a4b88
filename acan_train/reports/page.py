"""One self-contained HTML page for a run or a sweep, with its figures saved beside it too."""

import base64
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from acan_data.errors import AcanError
from acan_data.loading.clips import Clips
from acan_data.store.dataset import Dataset
from acan_data.system.ownership import Outputs
from acan_train.evaluation.predictions import predict_split
from acan_train.models.inputs import Reader
from acan_train.models.model import Model
from acan_train.models.saving import load_model
from acan_train.reports import figures, probes
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.settings import described, differences, plugin_versions
from acan_train.runtime.hardware import process_state
from acan_train.sweeps.notes import notes
from acan_train.sweeps.plan import SUFFIX, Direction, Plan, read_plan
from acan_train.sweeps.results import cells
from acan_train.sweeps.tables import grids

_CLIPS_WITH_MAPS = 4
_RUN_FIGURES = ("losses", "classes", "confusion", "tsne", "activations", "correlation")


@dataclass(frozen=True)
class ReportOptions:
    data: str | None
    videos: int
    clip: str | None
    pixel: tuple[float, ...]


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
        Outputs(run).claim(file for name in _RUN_FIGURES for file in _files(run, name))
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
            f"{direction}: each seed's score, and each gain with its paired 95% interval",
            figures.comparison(column),
        )
        for direction, column in zip(plan.directions, columns, strict=True)
        if any(cell.runs for cell in column)
    ]
    return {"name": plan.name, "grids": grids(plan, columns), "notes": notes(plan, columns), "images": images}


def _section(run: RunFolder, name: str, options: ReportOptions) -> dict[str, Any]:
    metrics, settings = run.read_metrics(), run.read_settings()
    today = plugin_versions(metrics.method, metrics.encoder)
    return {
        "name": name,
        "result": metrics.describe(),
        "outdated": described(differences(settings.plugins, today)),
        "metrics": metrics,
        "recipe": settings.recipe_yaml(for_sharing=True),
        "images": [
            _image(run.path, file, caption, figure) for file, caption, figure in _figures(run, metrics, options)
        ],
    }


def _comparison_name(plan: Plan, direction: Direction) -> str:
    return f"{plan.name}-{direction.source}-to-{direction.target}"


def _files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / "figures" / f"{name}.png", folder / "figures" / f"{name}.svg"


def _image(folder: Path, name: str, caption: str, figure: Figure) -> dict[str, str]:
    png, svg = _files(folder, name)
    for path in (png, svg):
        figure.savefig(buffer := BytesIO(), format=path.suffix[1:], dpi=130)
        Outputs(folder).write(path, buffer.getvalue())
    return {"caption": caption, "svg": base64.b64encode(svg.read_bytes()).decode()}


def _figures(run: RunFolder, metrics: Metrics, options: ReportOptions) -> Iterator[tuple[str, str, Figure]]:
    model, dataset, scores = (
        load_model(run.path, process_state().device),
        run.open_dataset(options.data),
        metrics.scores,
    )
    sides = [
        _clips(dataset, name, scores.split if scores else "test", model) for name in (*metrics.sources, metrics.target)
    ]
    target = sides[-1]
    if rows := run.read_log():
        caption = "Loss terms, as weighted in their sum, and what the method measures beside them"
        yield "losses", caption, figures.loss_curves(rows)
    if scores:
        yield "classes", "Accuracy by class on the target", figures.accuracy_by_class(scores.class_accuracy)
        yield "confusion", "Confusion matrix", figures.confusion_matrix(scores.confusion, model.config.classes)
    yield (
        "tsne",
        f"t-SNE of pooled features; triangles are {metrics.target}. Each domain has its own input normalisation, and "
        "all pass through the saved model's BatchNorm statistics",
        _feature_map(model, dataset, sides, options.videos),
    )
    maps = [probes.activation_map(model, target, index) for index in range(min(_CLIPS_WITH_MAPS, len(target)))]
    yield "activations", "Class activation maps on target frames, brightened for display only", figures.overlays(maps)
    names = [entry.name for entry in target.split.entries]
    if options.clip and options.clip not in names:
        raise AcanError(f"{metrics.target}/{target.split.name} has no clip named {options.clip!r}.")
    row = probes.correlation_map(model, target, names.index(options.clip or names[0]), options.pixel)
    yield "correlation", "What the ringed pixel correlates with", figures.overlays([row], options.pixel)


def _feature_map(model: Model, dataset: Dataset, sides: list[Clips], count: int) -> Figure:
    """Of the first `count` videos, which are a random sample, because a split is stored shuffled."""
    features, names = {}, {}
    for clips in sides:
        is_target = clips is sides[-1]
        split = clips.split if is_target else clips.split.labelled()
        split = replace(split, entries=split.entries[:count])
        answers = predict_split(model, split, Reader(dataset), views=1)
        features[split.domain] = answers.features.numpy()
        predicted = [model.config.classes[label] for label in answers.probabilities.argmax(1)]
        names[split.domain] = predicted if is_target else [split.classes[label] for label in split.labels]
    return figures.feature_map(features, names)


def _clips(dataset: Dataset, domain: str, split: str, model: Model) -> Clips:
    return Clips(dataset.split(domain, split if dataset.classes_in(domain, split) else "train"), model.config.shape)
