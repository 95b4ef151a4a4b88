"""Methods learn from the source. Other packages add theirs under the entry point `acan.methods`."""

from collections.abc import Mapping
from typing import Any

from acan_data.errors import AcanError
from acan_train.encoders import Encoder
from acan_train.methods.base import BaseMethod, Batch, Columns, Context, Method, Phase, Table, TableMethod, Tables
from acan_train.methods.heads import Correlation, Discriminator
from acan_train.methods.linear_head import LinearHead
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod
from acan_train.plugins.options import Options
from acan_train.plugins.registry import Registry

__all__ = [
    "BaseMethod",
    "Batch",
    "ClassifierConfig",
    "ClassifierMethod",
    "Columns",
    "Context",
    "Correlation",
    "Discriminator",
    "LinearHead",
    "Method",
    "Phase",
    "Table",
    "TableMethod",
    "Tables",
    "configure",
    "create",
    "is_our_reading",
    "load",
    "registry",
]

registry: Registry[type[BaseMethod]] = Registry(
    "method",
    BaseMethod,
    {
        "acan": "acan_train.methods.acan:ACAN",
        "cdan": "acan_train.methods.cdan:CDAN",
        "coral": "acan_train.methods.moment_matching:CORAL",
        "dann": "acan_train.methods.dann:DANN",
        "dsan": "acan_train.methods.dsan:DSAN",
        "infomax": "acan_train.methods.infomax:InfoMax",
        "mcc": "acan_train.methods.mcc:MCC",
        "mcd": "acan_train.methods.mcd:MCD",
        "mk-mmd": "acan_train.methods.moment_matching:MKMMD",
        "partial-acan": "acan_train.methods.partial_acan:PartialACAN",
        "ridge": "acan_train.methods.ridge:Ridge",
        "sava": "acan_train.methods.sava:SAVA",
        "source-only": "acan_train.methods.source_only:SourceOnly",
        "ta3n": "acan_train.methods.ta3n:TA3N",
        "target-only": "acan_train.methods.target_only:TargetOnly",
        "tcon": "acan_train.methods.tcon:TCoN",
    },
)


def load(name: str) -> type[BaseMethod]:
    kind = registry.load(name)
    if hasattr(kind, "fit") and not issubclass(kind, TableMethod):
        raise AcanError(f"{kind.__name__} defines `fit`, so its base class has to be TableMethod.")
    return kind


def configure(name: str, options: Mapping[str, Any]) -> Options:
    """A method's options, checked and with its defaults filled in."""
    return registry.load(name).Config.parse(options, f"options for the method {name!r}")


def create(name: str, encoder: Encoder | Columns, num_classes: int, /, **options: Any) -> BaseMethod:
    return load(name)(encoder, num_classes, configure(name, options))


def is_our_reading(name: str) -> bool:
    """Whether only the method's outline was known to us. Every result of such a one says so."""
    return name in ("sava", "tcon")
