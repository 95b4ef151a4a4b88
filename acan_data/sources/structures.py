"""Cells that hold a list or a mapping, as annotation tools export them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from acan_data.errors import AcanError
from acan_data.sources.columns import flag_for

# A class may be called [background] or (none).
_STRUCTURE = re.compile(r"""[\[{(].*["'].*[\]})]|\[[-\d.,\s\[\]]*\]|\{\s*\}""", re.DOTALL)


def is_structure(cell: str) -> bool:
    return bool(_STRUCTURE.fullmatch(cell))


def value_in(cell: str, column: str, heading: str, is_asked_for: bool, where: str) -> str:
    """The cell or, once `--column` has asked for its column, the one value inside it. A pair is a start and a stop."""
    if not is_structure(cell):
        return cell
    values = _values(_parsed(cell))
    if len(values) == 2 and column.startswith(("start", "stop")):
        values = [values[column.startswith("stop")]]
    if len(values) > 1 or values == [cell]:
        raise AcanError(f"{where}: the {column} {cell[:80]} is not one value. Write one {column} in each cell.")
    if not is_asked_for:
        raise AcanError(
            f"{where}: the {column} {cell[:80]} is JSON or the like, not plain text. "
            f"To use the value inside it, pass {flag_for(column, heading)}."
        )
    return "".join(values).strip()


def _parsed(cell: str) -> Any:
    for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(cell)
    return cell


def _values(structure: Any) -> list[str]:
    if isinstance(structure, dict | list | tuple | set):
        inner = structure.values() if isinstance(structure, dict) else structure
        return [value for each in inner for value in _values(each)]
    return [] if structure is None else [str(structure)]
