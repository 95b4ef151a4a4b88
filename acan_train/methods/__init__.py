"""Methods turn a paired batch into loss terms. Other packages add theirs under the entry point `acan.methods`."""

from typing import Any

from acan_train.encoders import Encoder
from acan_train.methods.base import Batch, Context, Method, Phase
from acan_train.methods.source_only import ClassifierConfig, ClassifierMethod
from acan_train.registry import Registry

__all__ = [
    "Batch",
    "ClassifierConfig",
    "ClassifierMethod",
    "Context",
    "Method",
    "Phase",
    "create",
    "registry",
]

registry: Registry[type[Method]] = Registry(
    "method",
    {
        "acan": "acan_train.methods.acan:ACAN",
        "coral": "acan_train.methods.moment_matching:CORAL",
        "dann": "acan_train.methods.dann:DANN",
        "infomax": "acan_train.methods.infomax:InfoMax",
        "mcd": "acan_train.methods.mcd:MCD",
        "mk-mmd": "acan_train.methods.moment_matching:MKMMD",
        "source-only": "acan_train.methods.source_only:SourceOnly",
        "ta3n": "acan_train.methods.ta3n:TA3N",
        "target-only": "acan_train.methods.target_only:TargetOnly",
    },
)


def create(name: str, encoder: Encoder, num_classes: int, /, **options: Any) -> Method:
    kind = registry.load(name)
    return kind(encoder, num_classes, kind.Config.parse(options, f"options for the method {name!r}"))
