"""Drawing. Each function takes plain data and returns a figure."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE

from acan_data.video.display import brightened
from acan_train.reports.probes import Overlay
from acan_train.sweeps.results import Cell

STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}
_FRAMES_SHOWN = 4
_HUES = [to_hex(colormaps["tab20"](2 * hue + light)) for light in (0, 1) for hue in range(10) if hue != 7]  # 7 is grey.
_OF_SOURCES, _OF_THE_TARGET, _OTHERS = ["black", "dimgrey", "darkgrey"], "gold", "silver"


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """The same in every figure, and never that of a domain. Classes past the palette's end have none."""
    return dict(zip(classes, _HUES, strict=False))


def loss_curves(log: Sequence[Mapping[str, float]]) -> Figure:
    names = [
        name for name in dict.fromkeys(name for row in log for name in row) if name not in ("step", "learning_rate")
    ]
    columns = min(len(names), 3)
    figure = _figure(3.4 * columns, 2.4 * -(-len(names) // columns))
    steps, window = [row["step"] for row in log], max(len(log) // 25, 1)
    for place, name in enumerate(names, start=1):
        values = [row.get(name, np.nan) for row in log]
        axes = figure.add_subplot(-(-len(names) // columns), columns, place)
        axes.plot(steps, values, color="C0", alpha=0.25, linewidth=0.7)
        axes.plot(steps[window - 1 :], np.convolve(values, np.ones(window) / window, "valid"), color="C0")
        axes.set(title=name, xlabel="step")
    return figure


def comparison(column: Sequence[Cell]) -> Figure:
    """The rows' scores on the left, and their gains over their baselines on the right."""
    figure = _figure(10, 1.2 + 0.4 * len(column))
    scores, gains = figure.subplots(1, 2, sharey=True)
    for place, cell in enumerate(column):
        for run in cell.runs:
            scores.plot(
                run.top1, place, "x" if run.collapsed else "o", color="C3" if run.collapsed else "C0", alpha=0.5
            )
        if cell.mean is not None:
            scores.plot(cell.mean, place, "|", color="black", markersize=16)
        if cell.gain:
            gains.plot(cell.gain.interval or (), [place] * len(cell.gain.interval or ()), color="C0")
            gains.plot(cell.gain.points, place, "o", color="C0")
    gains.axvline(0, color="grey", linewidth=0.8)
    scores.set_yticks(range(len(column)), [cell.row for cell in column])
    scores.set(xlabel="top-1 (%); a cross is a collapsed run", ylim=(len(column) - 0.5, -0.5))
    gains.set(xlabel="gain over its baseline (points)")
    return figure


def bars_by_class(percentages: Mapping[str, float], classes: Sequence[str], meaning: str) -> Figure:
    figure = _figure(6, 1 + 0.3 * len(percentages))
    axes, colours = figure.add_subplot(), [class_colours(classes).get(name, _OTHERS) for name in percentages]
    axes.bar_label(axes.barh(range(len(percentages)), list(percentages.values()), color=colours), fmt="%.0f", padding=3)
    axes.set_yticks(range(len(percentages)), list(percentages))
    axes.set(xlim=(0, 108), xlabel=meaning)
    axes.invert_yaxis()
    return figure


def confusion_matrix(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> Figure:
    side = min(3 + 0.35 * len(classes), 24)
    figure, shares = _figure(side, side), np.divide(counts, np.sum(counts, 1, keepdims=True).clip(1))
    axes = figure.add_subplot()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*shares.nonzero(), strict=True):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row][column]), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="predicted", ylabel="true")
    return figure


def feature_map(
    features: Mapping[str, np.ndarray], names: Mapping[str, Sequence[str]], classes: Sequence[str]
) -> Figure:
    """One t-SNE of all domains, the target last, coloured by class above and by domain below."""
    rows = np.concatenate(list(features.values()))
    points = TSNE(perplexity=min(30, (len(rows) - 1) / 3), init="random", random_state=0).fit_transform(rows)
    domains = np.array([domain for domain, block in features.items() for _ in block])
    *sources, target = features
    by_class = np.array([name for domain in features for name in names[domain]]), class_colours(classes), "by class"
    by_domain = domains, dict(zip(sources, cycle(_OF_SOURCES))) | {target: _OF_THE_TARGET}, "by domain"
    figure = _figure(6, 7.5)
    for axes, (groups, colours, title) in zip(figure.subplots(2, 1), (by_class, by_domain), strict=True):
        for domain in features:
            fills = [colours.get(group, _OTHERS) for group in groups[domains == domain]]
            axes.scatter(
                *points[domains == domain].T, c=fills, marker="^" if domain == target else "o", s=18, alpha=0.8
            )
        keys = [*colours.items(), *[("all others", _OTHERS)] * (not colours.keys() >= set(groups))]
        squares = [Line2D([], [], color=colour, marker="s", linestyle="") for _, colour in keys]
        axes.legend(squares, [name for name, _ in keys], loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        axes.set(xticks=[], yticks=[], title=title)
    return figure


def overlays(rows: Sequence[Overlay], marked: tuple[float, ...] | None = None) -> Figure:
    """For each clip, a few frames with its heat map on top. `marked` is a (time, down, across) point to ring."""
    figure = _figure(2.3 * _FRAMES_SHOWN, 2.6 * len(rows))
    for part, row in zip(figure.subfigures(len(rows), 1, squeeze=False)[:, 0], rows, strict=True):
        part.suptitle(row.title, fontsize=9)
        for place, axes in enumerate(part.subplots(1, _FRAMES_SHOWN)):
            _draw_overlay(axes, row, (place + 0.5) / _FRAMES_SHOWN)
            if marked and min(int(marked[0] * _FRAMES_SHOWN), _FRAMES_SHOWN - 1) == place:
                axes.plot(
                    marked[2], marked[1], "o", markersize=13, markerfacecolor="none", color="cyan", markeredgewidth=2
                )
    return figure


def _draw_overlay(axes: Axes, row: Overlay, time: float) -> None:
    heat = (row.heat[int(time * len(row.heat))] - row.heat.min()) / max(np.ptp(row.heat), 1e-12)
    axes.imshow(brightened(row.frames)[int(time * len(row.frames))], extent=(0, 1, 1, 0))
    axes.imshow(heat, "inferno", vmin=0, vmax=1, alpha=0.45, interpolation="bilinear", extent=(0, 1, 1, 0))
    axes.set_axis_off()


def _figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")
