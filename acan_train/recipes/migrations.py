"""The recipes that runs of formats 1 and 2 saved, in today's keys."""

from collections.abc import Mapping
from typing import Any


def is_of_an_early_run(values: Mapping[str, Any]) -> bool:
    """Those runs saved every key, whether they read it or not."""
    return {"target_statistics", "epochs", "max_steps", "snapshots", "compare_selection"} <= values.keys()


def upgraded(values: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(values["method_options"])
    recipe = {**values, "method_options": options}
    statistics = recipe.pop("target_statistics")
    recipe["adapt"] = None if options.pop("adapt", statistics) else []
    if "classifier_only" in options:
        recipe["classifier_only"] = options.pop("classifier_only")
    if recipe.pop("source_free", None) == "shot":
        recipe["adapt"] = ["shot", "statistics"] if statistics else ["shot"]
    return recipe if "framing" in recipe else _as_format_1_meant(recipe)


def _as_format_1_meant(recipe: dict[str, Any]) -> dict[str, Any]:
    if recipe["method"] == "infomax":
        recipe["method_options"].setdefault("dropout", 0.8)
    optimizer = dict(recipe["optimizer"])
    optimizer["milestones"] = [max(share, 0) for share in optimizer["milestones"] if share <= 1]
    if recipe["encode_once"] and recipe["weights"] != "none" and not recipe.get("classifier_only"):
        optimizer["adapter_rate"] = optimizer["encoder_rate"]
    return recipe | {"optimizer": optimizer, "target_mix": "even"}
