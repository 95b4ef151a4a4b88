"""A sweep's results as Markdown, CSV and LaTeX."""

from pathlib import Path

from acan_data.files import write_atomically
from acan_data.markdown import escape
from acan_train.sweeps.plan import Plan
from acan_train.sweeps.results import Cell, cells, notes
from acan_train.text import latex, spreadsheet_csv

Grid = list[list[str]]


def write_tables(plan: Plan, out: Path) -> str:
    """Returns the Markdown."""
    results = [cells(plan, direction, out) for direction in plan.directions]
    grids = list(map(grid, results))
    remarks = notes(plan)
    markdown = "\n".join(map(_markdown, grids)) + "\n" + "".join(f"- {escape(line)}\n" for line in remarks)
    write_atomically(out / f"{plan.name}.md", markdown)
    write_atomically(out / f"{plan.name}.tex", "".join(map(_latex, grids)) + "\n\n".join(map(latex, remarks)) + "\n")
    write_atomically(out / f"{plan.name}.csv", _csv([cell for column in results for cell in column]))
    return markdown


def grid(column: list[Cell]) -> Grid:
    """A header and a row for each recipe, as text."""
    rows = [[str(column[0].direction), "Top-1", "Runs", "Gain", "Gap closed", "Paper"]]
    for cell in column:
        score = _shown(cell.mean, "{:.1f}") + _shown(cell.std, " ± {:.1f}")
        gains = _shown(cell.gain, "{:+.1f}"), _shown(cell.gap_closed, "{:.0f}%")
        rows.append([cell.row, score, str(cell.runs or ""), *gains, cell.paper or ""])
    return rows if any(cell.paper for cell in column) else [row[:-1] for row in rows]


def _shown(value: float | None, form: str) -> str:
    return "" if value is None else form.format(value)


def _markdown(rows: Grid) -> str:
    header, *body = ([escape(text) for text in row] for row in rows)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---", *["--:"] * (len(header) - 1)], *body))


def _latex(rows: Grid) -> str:
    header, *body = (" & ".join(map(latex, row)) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join([opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", "", ""])


def _csv(every_cell: list[Cell]) -> str:
    header = ["recipe", "source", "target", "runs", "mean", "std", "gain", "gap_closed", "paper", "data", "partial"]
    rows = [
        [
            *(cell.row, cell.direction.source, cell.direction.target, cell.runs or None),
            *(
                None if value is None else round(value, 2)
                for value in (cell.mean, cell.std, cell.gain, cell.gap_closed)
            ),
            *(cell.paper, cell.direction.kind, "; ".join(cell.direction.partial)),
        ]
        for cell in every_cell
    ]
    return spreadsheet_csv([header, *rows])
