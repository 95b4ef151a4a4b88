"""A run's folder: what it holds, and who may write to it."""

import json
import logging
import os
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from acan_data.errors import AcanError, listing
from acan_data.store.dataset import Dataset, open_dataset
from acan_data.system.files import exclusive, write_atomically
from acan_data.system.ownership import Outputs, refuse_to_replace, require_writable
from acan_train.learning.checkpoints import STEP_PATTERN, Checkpoints
from acan_train.models.folder import EVERY_FILE
from acan_train.runs.metrics import Metrics
from acan_train.runs.migrations import upgraded_record
from acan_train.runs.settings import Settings

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
_SCRATCH = (f"snapshots/{STEP_PATTERN}.safetensors", f"features/features-{'[0-9a-f]' * 16}/*")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.recipe = path / "recipe.yaml"
        self.log = path / "log.jsonl"
        self.model = path / "model"
        self.metrics = path / "metrics.json"
        self.predictions = path / "predictions.csv"
        self.snapshots = path / "snapshots"
        self.features = path / "features"  # Format 1 kept them here while it ran.
        self.trackers = path / "trackers"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self.outputs = Outputs(path)

    @property
    def has_work(self) -> bool:
        return self.finished or bool(self.checkpoints.files())

    @property
    def finished(self) -> bool:
        """The metrics are written last."""
        return self.metrics.exists()

    @property
    def format_version(self) -> int:
        """That of the release which began the work here."""
        return self.read_record()["format_version"] if self.record.exists() and self.has_work else FORMAT_VERSION

    def read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self.record.read_bytes())
            is_ours = {"dataset_checksum", "recipe"} <= record["settings"].keys() and record["format_version"] >= 1
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            is_ours = False
        if not is_ours:
            raise AcanError(f"{self.path} is not a run's folder: {self.record} is missing, damaged or not acan's.")
        if record["format_version"] > FORMAT_VERSION:
            raise AcanError(f"{self.record} has format version {record['format_version']}. Upgrade acan to read it.")
        return upgraded_record(record) if record["format_version"] < FORMAT_VERSION else record

    def read_settings(self) -> Settings:
        return Settings.parse(self.read_record()["settings"], str(self.record))

    def open_dataset(self, moved_to: str | None) -> Dataset:
        record = self.read_record()
        dataset = open_dataset(moved_to or record["data"])
        if dataset.manifest.checksum != record["settings"]["dataset_checksum"]:
            raise AcanError(f"{dataset.location} is not the dataset that {self.path} trained on. Pass that as --data.")
        return dataset

    def read_metrics(self) -> Metrics:
        try:
            return Metrics.from_flat(json.loads(self.metrics.read_bytes()))
        except (ValueError, KeyError, AttributeError):
            raise AcanError(f"{self.metrics} is damaged.") from None

    def result_of(self, settings: Settings) -> Metrics | None:
        """If this very run is finished here. Refuses a folder that holds another's work."""
        self._check_same_run(settings)
        return self.read_metrics() if self.finished else None

    def read_log(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.log.read_bytes().splitlines()] if self.log.exists() else []

    def finish(self, metrics: Metrics) -> None:
        self.outputs.write(self.metrics, _as_json(metrics.flat()))
        for pattern in _SCRATCH:
            for path in self.path.glob(pattern):
                path.unlink()
        for folder in (*self.features.glob("features-*"), self.features, self.snapshots):
            with suppress(OSError):  # It is absent, or the user keeps something there.
                folder.rmdir()

    @contextmanager
    def claim(self, settings: Settings, notes: Mapping[str, Any]) -> Iterator[None]:
        """Take the folder for a run with these `settings`. The `notes` are recorded, but may differ on resume."""
        self.check_is_ours()
        with exclusive(self.path / ".acan.lock", f"Another run is writing to {self.path}."):
            self._check_same_run(settings)
            if not self.has_work:
                versions = {name: version(name) for name in ("acan", "torch", "accelerate")}
                versions["python"] = platform.python_version()
                record = {"format_version": FORMAT_VERSION, "settings": settings.model_dump(mode="json"), **notes}
                write_atomically(self.record, _as_json(record | {"versions": versions}))
                self.outputs.write(self.recipe, settings.recipe_yaml())
            elif warning := self.mixed_code_warning(settings):
                log.warning(warning)
            begun = time.monotonic()
            try:
                yield
            finally:  # Each sitting of a run that resumes adds its time.
                with suppress(OSError):
                    record = json.loads(self.record.read_bytes())
                    record["seconds"] = round(record.get("seconds", 0) + time.monotonic() - begun, 1)
                    write_atomically(self.record, _as_json(record))

    def differences_from(self, settings: Settings) -> list[str]:
        stored = self.read_settings()
        return stored.changes_to(settings) + stored.plugin_changes_to(settings)

    def mixed_code_warning(self, settings: Settings) -> str | None:
        """A cut run may go on under a changed method or encoder, which loses no work, but its result says so."""
        if changes := self.read_settings().plugin_changes_to(settings):
            return (
                f"This run was begun with other code than it ends with ({'; '.join(changes)}), so its loss may have "
                "changed part way. For a result to compare, train again with a new --out."
            )
        return None

    def check_is_ours(self) -> None:
        """Refuses a folder in which a run would replace anything that a run did not write."""
        results = [self.predictions, self.metrics, *(self.model / name for name in EVERY_FILE)]
        if os.path.lexists(self.record):
            self.read_record()
            if not self.finished:
                self.outputs.claim(results if self.has_work else [self.recipe, *results])
        else:
            require_writable(self.path)
            taken = (self.recipe, self.log, self.model, self.snapshots, self.features, self.checkpoints.folder)
            refuse_to_replace(path for path in (*taken, *results) if os.path.lexists(path))

    def _check_same_run(self, settings: Settings) -> None:
        if self.has_work:
            changes = self.differences_from(settings) if self.finished else self.read_settings().changes_to(settings)
            state = "a finished" if self.finished else "an unfinished"
            if changes:
                heading = f"{self.path} holds {state} run with other settings. Choose a new --out."
                raise AcanError(listing(heading, changes))


def _as_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
