"""Recipes that earlier releases wrote, in today's keys."""

from collections.abc import Mapping
from typing import Any


def is_whole(values: Mapping[str, Any]) -> bool:
    """A run of format 1 or 2 saved every key, whether it read it or not."""
    return {"target_statistics", "epochs", "max_steps", "snapshots", "compare_selection"} <= values.keys()


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    recipe = dict(values)
    options = dict(recipe["method_options"]) if isinstance(recipe.get("method_options"), dict) else {}
    self_trains, statistics = options.pop("adapt", None), recipe.pop("target_statistics", None)
    if "classifier_only" in options:
        recipe["classifier_only"] = options.pop("classifier_only")
    if self_trains is not None or statistics is not None:
        recipe["adapt"] = None if (statistics if self_trains is None else self_trains) else []
    if recipe.pop("source_free", None) == "shot":
        recipe["adapt"] = ["shot"] if statistics is False else ["shot", "statistics"]
    if isinstance(recipe.get("method_options"), dict):
        recipe["method_options"] = options
    return _as_format_1_meant(recipe) if is_whole(values) and "framing" not in values else recipe


def _as_format_1_meant(recipe: dict[str, Any]) -> dict[str, Any]:
    if recipe["method"] == "infomax":
        recipe["method_options"].setdefault("dropout", 0.8)
    optimizer = dict(recipe["optimizer"])
    optimizer["milestones"] = [max(share, 0) for share in optimizer["milestones"] if share <= 1]
    if recipe["encode_once"] and recipe["weights"] != "none" and not recipe.get("classifier_only"):
        optimizer["adapter_rate"] = optimizer["encoder_rate"]
    return recipe | {"optimizer": optimizer, "target_mix": "even"}
