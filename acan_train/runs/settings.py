"""What makes two runs the same run."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acan_data.system.files import checksum
from acan_train import encoders, methods
from acan_train.plugins.options import Options
from acan_train.recipes.recipe import Recipe
from acan_train.runs.task import Task


class Settings(Options):
    source: str
    """Several are joined by +, which no domain's name holds."""
    target: str
    dataset_checksum: str
    weights_sha256: str | None = None
    beside_sha256: tuple[str, ...] = ()
    labels: str | None = None
    """What `--labels` gave."""
    recipe: Recipe
    """Completed, so a default that changes is a difference."""
    plugins: dict[str, str]
    """The versions of the method and the encoder."""

    @classmethod
    def of(cls, recipe: Recipe, source: str, target: str, dataset_checksum: str) -> "Settings":
        first, *others = (
            checksum(path) if (path := Path(backbone.weights)).is_file() else None for backbone in recipe.backbones
        )
        return cls(
            source=source,
            target=target,
            dataset_checksum=dataset_checksum,
            weights_sha256=first,
            beside_sha256=tuple(filter(None, others)),
            recipe=recipe,
            plugins=plugin_versions(recipe.method, recipe.encoder),
        )

    @classmethod
    def for_task(cls, recipe: Recipe, task: Task, published: str | None = None) -> "Settings":
        """`published` is the digest of downloaded weights, which is known only once they are loaded."""
        settings = cls.of(recipe, task.source_name, task.target.domain, task.dataset.manifest.checksum)
        given = [(entry.content, entry.label) for entry in task.labelled.entries] if task.labelled else None
        labels = given and f"{len(given)} with the digest {hashlib.sha256(ascii(given).encode()).hexdigest()[:16]}"
        return settings.model_copy(update={"labels": labels, "weights_sha256": settings.weights_sha256 or published})

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def with_seed(self, seed: int) -> "Settings":
        return self.model_copy(update={"recipe": self.recipe.model_copy(update={"seed": seed})})

    def changes_to(self, now: "Settings") -> list[str]:
        """Apart from the plugins. A weights file counts by its content where that is known, wherever it lies."""
        by_content = bool(self.weights_sha256 and now.weights_sha256)
        left_out: Any = {"plugins": True, **({"recipe": {"weights"}} if by_content else {"weights_sha256": True})}
        before, after = (side.model_dump(mode="json", exclude=left_out) for side in (self, now))
        return described(differences(before, after))

    def plugin_changes_to(self, now: "Settings") -> list[str]:
        return described(differences(self.plugins, now.plugins))


def plugin_versions(method: str, encoder: str) -> dict[str, str]:
    return {"method": methods.registry.version(method), "encoder": encoders.registry.version(encoder.partition("/")[0])}


def differences(before: Any, after: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key under which two nested mappings differ, with both values."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from differences(before.get(name), after.get(name), f"{key}.{name}" if key else name)
    elif before != after:
        yield key, before, after


def described(changes: Iterator[tuple[str, Any, Any]]) -> list[str]:
    return [f"{key}: was {before}, now {after}" for key, before, after in changes]
