"""Build, shard and read video datasets for domain adaptation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acan_data.errors import AcanError
    from acan_data.interface import build, build_benchmark
    from acan_data.loading.loader import PairedBatch, paired_loader
    from acan_data.loading.streaming import streaming_paired_loader
    from acan_data.store.dataset import open_dataset

__all__ = [
    "AcanError",
    "PairedBatch",
    "build",
    "build_benchmark",
    "open_dataset",
    "paired_loader",
    "streaming_paired_loader",
]

# Resolved on first use, so that building a dataset does not wait for torch to load.
_MODULES = {
    "AcanError": "errors",
    "PairedBatch": "loading.loader",
    "build": "interface",
    "build_benchmark": "interface",
    "open_dataset": "store.dataset",
    "paired_loader": "loading.loader",
    "streaming_paired_loader": "loading.streaming",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
