"""Progress bars that suit both a terminal and a log."""

import os
import sys
import time
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 60


def progress(title: str, unit: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A log gets a line a minute. Of several processes, only the first shows any."""
    if not (is_terminal := sys.stderr.isatty()):
        options |= dict.fromkeys(("delay", "mininterval", "maxinterval"), _SECONDS_BETWEEN_LINES) | {"leave": False}
    kind = tqdm if is_terminal else _Lines
    return kind(items, title, unit=unit, disable=os.environ.get("RANK", "0") != "0", **options)


class _Lines(tqdm):
    """Writes whole lines, and never goes back over one."""

    last_line = 0.0

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None and time.time() - max(self.last_line, self.start_t) >= self.mininterval:
            self.last_line = time.time()
            print(f"{self.desc}: {self.n}" + (f" of {self.total}" if self.total else ""), file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        pass
