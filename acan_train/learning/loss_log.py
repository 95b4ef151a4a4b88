"""Each step's loss terms and measures, written to `log.jsonl`."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import torch

from acan_data.errors import AcanError
from acan_data.system.files import write_atomically
from acan_train.learning.stepper import Figures
from acan_train.runtime import processes
from acan_train.runtime.processes import Team


class LossLog:
    """Terms wait on the device until `flush`, because reading one makes the host wait for the GPU."""

    def __init__(self, path: Path, steps_done: int, team: Team) -> None:
        self.path, self.team = path, team
        self.waiting: list[tuple[dict[str, float], Figures]] = []
        if processes.rank() == 0:
            # Steps after the checkpoint will run again.
            lines = path.read_bytes().splitlines(keepends=True)[:steps_done] if path.exists() else []
            write_atomically(path, b"".join(line for line in lines if line.endswith(b"\n")))

    def add(self, step: int, learning_rate: float, figures: Figures) -> None:
        self.waiting.append(({"step": step, "learning_rate": learning_rate}, figures))

    def flush(self) -> list[dict[str, float]]:
        values = [value.detach().float() for _, figures in self.waiting for part in figures for value in part.values()]
        numbers = iter(torch.stack([value.to(values[0].device) for value in values]).tolist() if values else ())
        mine = [[{name: next(numbers) for name in part} for part in figures] for _, figures in self.waiting]
        rows = []
        # By name, because a term may be absent where a process's clips gave it nothing to work on.
        for (start, _), *shares in zip(self.waiting, *self.team.gather_objects(mine), strict=True):
            terms = {name: sum(each) / len(shares) for name, each in _by_name(own for own, _ in shares).items()}
            measures = {name: sum(each) / len(each) for name, each in _by_name(own for _, own in shares).items()}
            if broken := [f"{name} is {value}" for name, value in terms.items() if not math.isfinite(value)]:
                raise AcanError(
                    f"The loss is not finite at step {start['step']}: {', '.join(broken)}. "
                    "Try a lower optimizer.learning_rate, or --precision fp32."
                )
            rows.append({**start, "loss": sum(terms.values()), **terms, **measures})
        self.waiting.clear()
        if processes.rank() == 0:
            with self.path.open("a") as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)
        return rows


def _by_name(shares: Iterable[dict[str, float]]) -> dict[str, list[float]]:
    values = defaultdict(list)
    for share in shares:
        for name, value in share.items():
            values[name].append(value)
    return values
