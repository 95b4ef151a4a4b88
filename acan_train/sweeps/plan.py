"""Which runs a sweep consists of."""

import glob
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, product
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from acan_data.errors import AcanError
from acan_data.store.dataset import Dataset
from acan_data.store.manifest import Manifest
from acan_data.system.files import exclusive, write_atomically
from acan_data.system.ownership import Outputs, require_writable
from acan_train.recipes.recipe import Keys
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.migrations import keys_read
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task
from acan_train.sweeps.rows import choose_baselines

SUFFIX = ".sweep.json"


class Direction(BaseModel, frozen=True):
    source: str
    target: str
    data: str
    kind: str
    checksum: str
    partial: list[str]

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.source, self.target, self.checksum

    def __str__(self) -> str:
        return f"{self.source} → {self.target}"


@dataclass(frozen=True)
class Job:
    direction: Direction
    settings: Settings
    folder: RunFolder

    @property
    def recipe_file(self) -> Path:
        return self.folder.path.with_suffix(".yaml")

    @property
    def log(self) -> Path:
        return self.folder.path.with_suffix(".log")

    @property
    def differing_keys(self) -> list[str]:
        """Between this job and the work in its folder. Their values are left out, since they may be local paths."""
        changes = self.folder.differences_from(self.settings) if self.folder.has_work else []
        return [change.partition(":")[0] for change in changes]

    @property
    def clashes(self) -> bool:
        """Whether the folder holds the work of some other run."""
        return bool(self.differing_keys)

    def metrics(self) -> Metrics | None:
        """None unless the folder holds this very run, finished."""
        return self.folder.read_metrics() if self.folder.finished and not self.clashes else None


class Plan(BaseModel, frozen=True):
    name: str
    recipes: dict[str, Keys]
    baselines: dict[str, str]
    """The row that each row's gain is taken against."""
    directions: list[Direction]
    seeds: list[int]
    overrides: list[str] = []
    folders: dict[str, str] = {}
    """Where a cell's runs are, by its usual folder, if other runs had taken that one."""

    def jobs_of(self, row: str, direction: Direction, out: Path) -> list[Job]:
        """Folders are named by what they hold, so tables that share a row share its runs."""
        usual = _usual_folder(row, direction)
        return self._jobs_in(out / self.folders.get(usual, usual), row, direction)

    def usual_jobs_of(self, row: str, direction: Direction, out: Path) -> list[Job]:
        return self._jobs_in(out / _usual_folder(row, direction), row, direction)

    def jobs(self, out: Path) -> list[Job]:
        """Seed by seed, so that a sweep cut short still fills every cell."""
        cells = [self.jobs_of(row, direction, out) for direction, row in product(self.directions, self.recipes)]
        return [job for same_seed in zip(*cells, strict=True) for job in same_seed]

    def table_files(self, out: Path) -> list[Path]:
        return [out / f"{self.name}.{suffix}" for suffix in ("md", "tex", "csv")]

    def settle_in(self, out: Path) -> Self:
        """Store the plan, under a name and with folders that leave every other sweep in `out` whole."""
        require_writable(out)
        with exclusive(out / ".acan.lock", f"Another sweep is being planned in {out}.", patience=60):
            names = (self.name if number == 1 else f"{self.name}-{number}" for number in count(1))
            name = next(name for name in names if self._may_replace(out / f"{name}{SUFFIX}"))
            cells = product(self.recipes, self.directions)
            folders = {_usual_folder(*cell): other for cell in cells if (other := self._other_folder(out, *cell))}
            plan = self.model_copy(update={"name": name, "folders": folders})
            Outputs(out).claim(
                [*plan.table_files(out), *(job.recipe_file for job in plan.jobs(out) if not job.metrics())]
            )
            for job in plan.jobs(out):
                job.folder.check_is_ours()
            write_atomically(out / f"{name}{SUFFIX}", plan.model_dump_json(indent=2))
        return plan

    def _jobs_in(self, cell: Path, row: str, direction: Direction) -> list[Job]:
        settings = Settings.of(self.recipes[row], direction.source, direction.target, direction.checksum)
        return [Job(direction, settings.with_seed(seed), RunFolder(cell / f"seed-{seed}")) for seed in self.seeds]

    def _other_folder(self, out: Path, row: str, direction: Direction) -> str | None:
        usual = _usual_folder(row, direction)
        jobs = self._jobs_in(out / usual, row, direction)
        for other in sorted((out / usual).parent.glob(f"{glob.escape(Path(usual).name)}-{'[0-9a-f]' * 8}")):
            if not any(job.clashes for job in self._jobs_in(other, row, direction)):
                return other.relative_to(out).as_posix()
        return f"{usual}-{jobs[0].settings.with_seed(0).digest[:8]}" if any(job.clashes for job in jobs) else None

    def _may_replace(self, path: Path) -> bool:
        """Only a plan all of whose cells this one has too."""
        if not path.exists():
            return True
        earlier = read_plan(path)
        return (
            all(self.recipes.get(row) == recipe for row, recipe in earlier.recipes.items())
            and {d.identity for d in earlier.directions} <= {d.identity for d in self.directions}
            and set(earlier.seeds) <= set(self.seeds)
        )


def read_plan(path: Path) -> Plan:
    try:
        stored = json.loads(path.read_bytes())
        stored["recipes"] = {row: keys_read(recipe) for row, recipe in stored["recipes"].items()}
        if "baselines" not in stored:  # Format 1 had none, and counted its seeds.
            stored |= {"baselines": choose_baselines(stored["recipes"], None), "seeds": range(stored["seeds"])}
        return Plan.model_validate(stored)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise AcanError(f"{path} is damaged, or is not a sweep's plan.") from None


def _usual_folder(row: str, direction: Direction) -> str:
    """A grid's values may hold what a file name cannot, and a digest then keeps them apart."""
    plain = re.sub(r"[^\w/=. -]|\.(?=[./]|$)|(?<=[=/])/", "_", row)
    name = row if plain == row else f"{plain[:100]}-{hashlib.sha256(ascii(row).encode()).hexdigest()[:8]}"
    return f"{direction.source}-to-{direction.target}/{name}"


def find_directions(wanted: Sequence[str], datasets: Sequence[Dataset], skip_absent: bool) -> list[Direction]:
    """Match each `source:target` with the one dataset that has both domains."""
    directions = []
    for text in dict.fromkeys(wanted):
        source, _, target = text.partition(":")
        holders = [dataset for dataset in datasets if {*source.split("+"), target} <= dataset.manifest.domains.keys()]
        if len(holders) == 1:
            Task.between(holders[0], source.split("+"), target)  # Refuses domains that do not fit together.
            directions.append(_direction(source, target, holders[0].location, holders[0].manifest))
        elif holders or not skip_absent:
            raise AcanError(
                f"--direction SOURCE:TARGET needs one --data with both domains; {text!r} has {len(holders)}."
            )
    if not directions:
        domains = ", ".join(sorted({name for dataset in datasets for name in dataset.manifest.domains}))
        raise AcanError(f"Say what to run with --direction SOURCE:TARGET. The domains are: {domains}.")
    return directions


def _direction(source: str, target: str, data: str, manifest: Manifest) -> Direction:
    return Direction(
        source=source,
        target=target,
        data=data,
        kind=manifest.kind,
        checksum=manifest.checksum,
        partial=manifest.partial,
    )
