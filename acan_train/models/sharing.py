"""Uploading a finished run's model to the Hub."""

from pathlib import Path
from tempfile import TemporaryDirectory

from acan_data.system.hub import Destination
from acan_train.models.config import read_config
from acan_train.models.folder import CONFIG, EVERY_FILE, locate_model
from acan_train.models.saving import save_whole


def destination(repo_id: str, public: bool) -> Destination:
    return Destination(repo_id, "model", public, CONFIG, _files_listed_by)


def push(model: Path, repo_id: str, *, public: bool = False) -> str:
    """With all its weights, and private unless told otherwise. Returns the revision."""
    with TemporaryDirectory() as whole:
        save_whole(locate_model(model), Path(whole))
        return destination(repo_id, public).upload(
            {name: Path(whole, name) for name in EVERY_FILE if Path(whole, name).exists()}
        )


def _files_listed_by(config: Path) -> tuple[str, ...]:
    read_config(config)
    return EVERY_FILE
