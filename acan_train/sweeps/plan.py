"""Which runs a sweep consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from acan_data.dataset import Dataset
from acan_data.errors import AcanError
from acan_data.manifest import Manifest
from acan_train import encoders, methods, recipes
from acan_train.config import Recipe
from acan_train.training.folder import RunFolder, run_settings
from acan_train.training.task import Task

SUFFIX = ".sweep.json"


class Direction(BaseModel, frozen=True):
    source: str
    target: str
    data: str
    kind: str
    checksum: str
    partial: list[str]

    def __str__(self) -> str:
        return f"{self.source} → {self.target}"


@dataclass(frozen=True)
class Job:
    direction: Direction
    recipe: Recipe
    folder: RunFolder

    @property
    def settings(self) -> dict[str, Any]:
        return run_settings(self.recipe, self.direction.source, self.direction.target, self.direction.checksum)

    def metrics(self) -> dict[str, Any] | None:
        """None unless the folder holds this very run, finished."""
        done = self.folder.finished and not self.folder.differences_from(self.settings)
        return self.folder.read_metrics() if done else None


class Plan(BaseModel, frozen=True):
    name: str
    recipes: dict[str, Recipe]
    directions: list[Direction]
    seeds: int
    overrides: list[str]

    def jobs_of(self, row: str, direction: Direction, out: Path) -> list[Job]:
        """Folders are named by what they hold, so tables that share a row share its runs."""
        cell = out / f"{direction.source}-to-{direction.target}" / row
        recipe = self.recipes[row]
        return [
            Job(direction, recipe.model_copy(update={"seed": seed}), RunFolder(cell / f"seed-{seed}"))
            for seed in range(self.seeds)
        ]

    def jobs(self, out: Path) -> list[Job]:
        """Seed by seed, so that a sweep cut short still fills every cell."""
        cells = [self.jobs_of(row, direction, out) for direction, row in product(self.directions, self.recipes)]
        return [job for same_seed in zip(*cells, strict=True) for job in same_seed]


def load_rows(names: Sequence[str], overrides: Mapping[str, Any], weights: Mapping[str, str]) -> dict[str, Recipe]:
    """Checks each recipe, so that a mistake shows now and not hours into the sweep."""
    rows: dict[str, Recipe] = {}
    for name in names:
        row, recipe = name if name in recipes.names() else Path(name).stem, recipes.load(name, overrides)
        if row in rows:
            raise AcanError(f"Two recipes of the sweep are called {row!r}.")
        methods.registry.load(recipe.method).Config.parse(recipe.method_options, f"method options in {name}")
        encoders.registry.load(recipe.encoder.partition("/")[0])
        rows[row] = recipe.model_copy(update={"weights": weights.get(recipe.encoder, recipe.weights)})
    if unused := set(weights) - {recipe.encoder for recipe in rows.values()}:
        raise AcanError(f"--weights takes ENCODER=PATH, and no recipe of the sweep uses the encoder {min(unused)!r}.")
    return rows


def find_directions(wanted: Sequence[str], datasets: Sequence[Dataset], skip_absent: bool) -> list[Direction]:
    """Match each `source:target` with the one dataset that has both domains."""
    directions = []
    for text in dict.fromkeys(wanted):
        source, _, target = text.partition(":")
        holders = [dataset for dataset in datasets if {source, target} <= dataset.manifest.domains.keys()]
        if len(holders) == 1:
            Task(holders[0], source, target)  # Refuses domains that do not fit together.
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
