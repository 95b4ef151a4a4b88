"""A run's folder: what it holds, and who may write to it."""

import json
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acan_data.errors import AcanError, listing
from acan_data.files import checksum, exclusive, write_atomically
from acan_train.config import Recipe
from acan_train.training.checkpoints import Checkpoints

FORMAT_VERSION = 1


def run_settings(recipe: Recipe, source: str, target: str, dataset_checksum: str) -> dict[str, Any]:
    """What makes two runs the same run."""
    weights = Path(recipe.weights)
    return {
        "source": source,
        "target": target,
        "dataset_checksum": dataset_checksum,
        "weights_sha256": checksum(weights) if weights.is_file() else None,
        "recipe": recipe.model_dump(mode="json"),
    }


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.recipe = path / "recipe.yaml"
        self.log = path / "log.jsonl"
        self.model = path / "model"
        self.metrics = path / "metrics.json"
        self.snapshots = path / "snapshots"
        self.features = path / "features"
        self.checkpoints = Checkpoints(path / "checkpoints")

    @property
    def finished(self) -> bool:
        """The metrics are written last."""
        return self.metrics.exists()

    def read_record(self) -> dict[str, Any]:
        return json.loads(self.record.read_bytes())

    def read_metrics(self) -> dict[str, Any]:
        return json.loads(self.metrics.read_bytes())

    def read_log(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.log.read_bytes().splitlines()]

    def finish(self, metrics: Mapping[str, Any]) -> None:
        write_atomically(self.metrics, _as_json(metrics))
        for scratch in (self.snapshots, self.features):
            shutil.rmtree(scratch, ignore_errors=True)

    @contextmanager
    def claim(self, settings: Mapping[str, Any], notes: Mapping[str, Any]) -> Iterator[None]:
        """Take the folder for a run with these `settings`. The `notes` are recorded, but may differ on resume."""
        with exclusive(self.path / ".lock", f"Another run is writing to {self.path}."):
            self._check_same_run(settings)
            if not self._has_work():
                versions = {name: version(name) for name in ("acan", "torch", "accelerate")}
                versions["python"] = platform.python_version()
                record = {"format_version": FORMAT_VERSION, "settings": settings, **notes, "versions": versions}
                write_atomically(self.record, _as_json(record))
                write_atomically(self.recipe, Recipe(**settings["recipe"]).to_yaml())
            yield

    def differences_from(self, settings: Mapping[str, Any]) -> list[str]:
        stored = self.read_record()["settings"]
        # Read through `Recipe`, so that keys added since the run began count as their defaults.
        stored["recipe"] = Recipe.parse(stored["recipe"], str(self.record)).model_dump(mode="json")
        return list(_differences(stored, settings))

    def _check_same_run(self, settings: Mapping[str, Any]) -> None:
        if not self.record.exists():
            ours = (
                self.recipe,
                self.log,
                self.model,
                self.metrics,
                self.snapshots,
                self.features,
                self.checkpoints.folder,
            )
            if taken := [path for path in ours if path.exists()]:
                raise AcanError(f"{self.path} is not a run's folder, and a run would overwrite {taken[0]}.")
        elif self._has_work() and (changes := self.differences_from(settings)):
            state = "a finished" if self.finished else "an unfinished"
            raise AcanError(listing(f"{self.path} holds {state} run with other settings. Choose a new --out.", changes))

    def _has_work(self) -> bool:
        return self.finished or bool(self.checkpoints.files())


def _differences(before: Any, after: Any, key: str = "") -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from _differences(before.get(name), after.get(name), f"{key}.{name}" if key else name)
    elif before != after:
        yield f"{key}: was {before}, now {after}"


def _as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
