"""What makes two runs the same run."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from acan_data.store.dataset import Split
from acan_data.system.files import checksum
from acan_data.system.text import without_folders
from acan_train import adaptation, encoders, methods
from acan_train.models.config import ModelConfig
from acan_train.plugins.options import Options
from acan_train.recipes.recipe import Keys


class Settings(Options):
    source: str
    """Several are joined by +, which no domain's name holds."""
    target: str
    dataset_checksum: str
    weights_sha256: str | None = None
    beside_sha256: tuple[str, ...] = ()
    labels: str | None = None
    """What `--labels` gave."""
    recipe: dict[str, Any]
    """Every key that the run reads, so a default that changes is a difference."""
    plugins: dict[str, str]
    """The versions of the method, the encoder and the steps."""

    @classmethod
    def of(
        cls,
        recipe: Keys,
        source: str,
        target: str,
        dataset_checksum: str,
        labelled: Split | None = None,
        saved: ModelConfig | None = None,
    ) -> "Settings":
        """`saved` is the model that takes the sources' place."""
        network = dict(saved) if saved else recipe
        given = [(entry.content, entry.label) for entry in labelled.entries] if labelled else []
        files = (Path(backbone.get("weights", "pretrained")) for backbone in (recipe, *recipe.get("beside", ())))
        first, *others = (checksum(path) if path.is_file() else None for path in files)
        digest = hashlib.sha256(ascii(given).encode()).hexdigest()[:16]
        return cls(
            source=source,
            target=target,
            dataset_checksum=dataset_checksum,
            weights_sha256=first,
            beside_sha256=tuple(filter(None, others)),
            labels=f"{len(given)} with the digest {digest}" if given else None,
            recipe=recipe,
            plugins=plugin_versions(network["method"], network["encoder"], recipe["adapt"]),
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def with_weights(self, sha256: str) -> "Settings":
        return self.model_copy(update={"weights_sha256": sha256})

    def with_seed(self, seed: int) -> "Settings":
        return self.model_copy(update={"recipe": self.recipe | {"seed": seed}})

    def recipe_yaml(self, for_sharing: bool = False) -> str:
        """What is shared names no local folder."""
        if not for_sharing:
            return yaml.safe_dump(self.recipe, sort_keys=False)
        may_hold_paths = ("weights", "method_options", "encoder_options", "step_options", "beside")
        shared = self.recipe | without_folders({key: self.recipe[key] for key in may_hold_paths if key in self.recipe})
        for backbone in (shared, *shared.get("beside", ())) if "encoder" in shared else ():
            backbone["encoder"] = encoders.without_folder(backbone["encoder"])
        return yaml.safe_dump(shared, sort_keys=False)

    def changes_to(self, now: "Settings") -> list[str]:
        """Apart from the plugins. A weights file counts by its content where that is known, wherever it lies."""
        by_content = bool(self.weights_sha256 and now.weights_sha256)
        left_out: Any = {"plugins": True, **({"recipe": {"weights"}} if by_content else {"weights_sha256": True})}
        before, after = (side.model_dump(mode="json", exclude=left_out) for side in (self, now))
        return described(differences(before, after))

    def plugin_changes_to(self, now: "Settings") -> list[str]:
        return described(differences(self.plugins, now.plugins))


def plugin_versions(method: str, encoder: str, steps: Iterable[str] = ()) -> dict[str, str]:
    versions = {"method": methods.registry.version(method), "encoder": encoders.registry.version(encoder)}
    return versions | {f"step {step}": adaptation.registry.version(step) for step in steps}


def differences(before: Any, after: Any, key: str = "", shared_only: bool = False) -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key of `after` whose value was another in `before`, with both values."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in (name for name in after if name in before or not shared_only):
            yield from differences(before.get(name), after[name], f"{key}.{name}" if key else name, shared_only)
    elif before != after:
        yield key, before, after


def described(changes: Iterator[tuple[str, Any, Any]]) -> list[str]:
    return [f"{key}: was {before}, now {after}" for key, before, after in changes]
