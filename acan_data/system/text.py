"""Keeping users' names plain text in LaTeX and in spreadsheets, and their folders out of what is shared."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "→": r"$\to$"}
)


def latex(text: str) -> str:
    return text.translate(_LATEX)


def spreadsheet_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell for cell in row]
        for row in rows
    )
    return buffer.getvalue()


def without_folders(value: Any, key: str = "") -> Any:
    """Settings in which each local path is cut down to its last name."""
    if isinstance(value, dict):
        return {name: without_folders(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [without_folders(inner, key) for inner in value]
    is_path = isinstance(value, str) and (key == "weights" or Path(value).is_absolute() or os.path.lexists(value))
    return Path(value).name if is_path else value
