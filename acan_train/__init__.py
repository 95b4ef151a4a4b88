"""Train, score and share video domain adaptation models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acan_train import encoders, losses, methods
    from acan_train.models.saving import load_model

__all__ = ["encoders", "load_model", "losses", "methods"]


def __getattr__(name: str) -> Any:
    """Import on first use: `acan --help` stays quick, and the losses need nothing but torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return (
        import_module("acan_train.models.saving").load_model
        if name == "load_model"
        else import_module(f"acan_train.{name}")
    )
