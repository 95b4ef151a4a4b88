"""Uploading a finished run's model to the Hub."""

from pathlib import Path

from acan_data.system.hub import Destination
from acan_train.models.config import read_config
from acan_train.models.folder import CONFIG, FILES, FROZEN, locate_model
from acan_train.models.saving import load_model


def destination(repo_id: str, public: bool) -> Destination:
    return Destination(repo_id, "model", public, CONFIG, _files_listed_by)


def push(model: Path, repo_id: str, *, public: bool = False) -> str:
    """Private unless told otherwise. Returns the revision."""
    load_model(model)  # Never share a model that does not load.
    folder = locate_model(model)
    return destination(repo_id, public).upload(
        {name: folder / name for name in (*FILES, FROZEN) if (folder / name).exists()}
    )


def _files_listed_by(config: Path) -> tuple[str, ...]:
    read_config(config)
    return *FILES, FROZEN
