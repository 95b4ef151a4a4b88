"""Progress bars that suit both a terminal and a log."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 60


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A log gets a line a minute. Of several processes, only the first shows any."""
    if not sys.stderr.isatty():
        options |= dict.fromkeys(("delay", "mininterval", "maxinterval"), _SECONDS_BETWEEN_LINES)
        options |= {"bar_format": "{desc}: {n_fmt} of {total_fmt}, {remaining} to go\n", "leave": False}
    return tqdm(items, title, unit=unit, disable=os.environ.get("RANK", "0") != "0", **options)
