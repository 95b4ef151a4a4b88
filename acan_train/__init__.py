"""Train, score and share video domain adaptation models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acan_data.errors import AcanError
    from acan_train import adaptation, encoders, losses, methods
    from acan_train.estimator import AdaptiveClassifier
    from acan_train.models.saving import load_model
    from acan_train.runs.adapt import adapt
    from acan_train.runs.evaluate import evaluate
    from acan_train.runs.train import train

__all__ = [
    "AcanError",
    "AdaptiveClassifier",
    "adapt",
    "adaptation",
    "encoders",
    "evaluate",
    "load_model",
    "losses",
    "methods",
    "train",
]

_MODULES = {"AcanError": "acan_data.errors", "load_model": "acan_train.models.saving"}
_MODULES |= {"AdaptiveClassifier": "acan_train.estimator"}
_MODULES |= {name: f"acan_train.runs.{name}" for name in ("adapt", "evaluate", "train")}


def __getattr__(name: str) -> Any:
    """Import on first use: `acan --help` stays quick, and the losses need nothing but torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name) if name in _MODULES else import_module(f"{__name__}.{name}")
