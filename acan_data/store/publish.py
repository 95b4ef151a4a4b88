"""Uploading a dataset to the Hub."""

from pathlib import Path

from acan_data.store.dataset import Dataset
from acan_data.store.manifest import MANIFEST, read_manifest
from acan_data.store.verify import verify
from acan_data.system.hub import Destination


def publish(dataset: Dataset, repo_id: str, *, public: bool = False) -> str:
    """Private unless told otherwise, since the videos usually belong to others. Returns the revision."""
    verify(dataset)
    destination = Destination(repo_id, "dataset", public, MANIFEST, _files_listed_by)
    return destination.upload({name: dataset.root / name for name in dataset.manifest.all_files})


def _files_listed_by(manifest: Path) -> list[str]:
    return read_manifest(manifest).all_files
