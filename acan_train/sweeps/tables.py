"""A sweep's results as Markdown, CSV and LaTeX."""

from pathlib import Path

from tabulate import tabulate

from acan_data.system.markdown import escape
from acan_data.system.ownership import Outputs
from acan_data.system.text import latex, spreadsheet_csv
from acan_train.sweeps.notes import notes
from acan_train.sweeps.plan import Plan
from acan_train.sweeps.results import Cell, cells, overall

Grid = list[list[str]]


def write_tables(plan: Plan, out: Path) -> str:
    """Returns the Markdown."""
    results = [cells(plan, direction, out) for direction in plan.directions]
    tables = grids(plan, results)
    remarks = notes(plan, results)
    markdown = "\n".join(map(_markdown, tables)) + "\n" + "".join(f"- {escape(line)}\n" for line in remarks)
    tex = "".join(map(_latex, tables)) + "\n\n".join(map(latex, remarks)) + "\n"
    spreadsheet = _csv([cell for column in results for cell in column])
    for path, content in zip(plan.table_files(out), (markdown, tex, spreadsheet), strict=True):
        Outputs(out).write(path, content)
    return markdown


def grids(plan: Plan, columns: list[list[Cell]]) -> list[Grid]:
    """One for each direction and, if there are several, one for them all."""
    return list(map(_grid, [*columns, overall(plan, columns)] if len(columns) > 1 else columns))


def _grid(column: list[Cell]) -> Grid:
    """A header and a row for each recipe, as text."""
    header = [
        "Top-1",
        "Runs",
        "Videos",
        "Gain",
        "95% interval",
        "Against",
        "Gap closed",
        "Knows about the target",
        "Paper",
    ]
    rows = [[str(column[0].direction or "All directions"), *header]]
    for cell in column:
        score = _shown(cell.mean, "{:.1f}") + _shown(cell.std, " ± {:.1f}") + cell.why_empty
        runs = f"{len(cell.runs) or ''}" + _shown(cell.collapsed or None, " ({} collapsed)")
        points, low, high = _gain(cell)
        gain = _shown(points, "{:+.1f}"), _shown(low, "{:+.1f}") + _shown(high, " to {:+.1f}"), cell.baseline or ""
        closed = _shown(cell.gap_closed, "{:.0f}%")
        rows.append([cell.row, score, runs, _shown(cell.videos, "{}"), *gain, closed, cell.knows, cell.paper or ""])
    return rows if any(cell.paper for cell in column) else [row[:-1] for row in rows]


def _gain(cell: Cell) -> tuple[float | None, float | None, float | None]:
    low, high = (cell.gain and cell.gain.interval) or (None, None)
    return cell.gain.points if cell.gain else None, low, high


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def _markdown(rows: Grid) -> str:
    return _table([list(map(escape, row)) for row in rows], "pipe") + "\n"


def _latex(rows: Grid) -> str:
    return _table([list(map(latex, row)) for row in rows], "latex_raw") + "\n\n"


def _table(rows: Grid, form: str) -> str:
    return tabulate(rows, "firstrow", form, disable_numparse=True, colglobalalign="right", colalign=["left"])


def _csv(every_cell: list[Cell]) -> str:
    records = [_record(cell) for cell in every_cell]
    rows = ([round(value, 2) if isinstance(value, float) else value for value in row.values()] for row in records)
    return spreadsheet_csv([list(records[0]), *rows])


def _record(cell: Cell) -> dict[str, object]:
    gain, low, high = _gain(cell)
    assert cell.direction is not None
    return {
        "recipe": cell.row,
        "source": cell.direction.source,
        "target": cell.direction.target,
        "runs": len(cell.runs) or None,
        "mean": cell.mean,
        "std": cell.std,
        "gain": gain,
        "gap_closed": cell.gap_closed,
        "paper": cell.paper,
        "data": cell.direction.kind,
        "partial": "; ".join(cell.direction.partial),
        "videos": cell.videos,
        "baseline": cell.baseline,
        "gain_low": low,
        "gain_high": high,
        "collapsed": cell.collapsed if cell.runs else None,
        "told": cell.knows,
        "why_empty": cell.why_empty,
    }
