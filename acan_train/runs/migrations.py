"""Reading runs of earlier formats."""

from typing import Any

from acan_train import encoders, methods
from acan_train.models.config import ModelConfig
from acan_train.models.settings import Network
from acan_train.recipes.migrations import is_of_an_early_run, upgraded
from acan_train.recipes.recipe import PARTS, Keys, Recipe
from acan_train.runs.settings import plugin_versions


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """A `run.json` of an earlier format."""
    settings = (record if record["format_version"] == 3 else _as_format_3(record))["settings"]
    return record | {"settings": settings | {"recipe": _with_keys_of_format_4(settings["recipe"])}}


def _with_keys_of_format_4(recipe: Keys) -> Keys:
    """At the values that earlier runs worked by."""
    if recipe.get("method") in ("acan", "partial-acan"):
        recipe = recipe | {"method_options": {"attention": "dot", "pcd_self_pairs": True} | recipe["method_options"]}
    return recipe | {key: recipe.get(key, Network.model_fields[key].default) for key in ("tap", "start")}


def _as_format_3(record: dict[str, Any]) -> dict[str, Any]:
    settings, stored = record["settings"], record["settings"]["recipe"]
    every_key = {
        key: value for part in PARTS for key, value in part.taken_from(upgraded(stored)).model_dump(mode="json").items()
    }
    recipe = every_key | {key: value for key, value in keys_read(stored).items() if key != "optimizer"}
    plugins = plugin_versions(recipe["method"], recipe["encoder"], recipe["adapt"]) | settings.get("plugins", {})
    # Format 1 recorded no versions. Only these two methods have changed since.
    has_changed = recipe["method"] == "mk-mmd" or (
        recipe["method"] == "acan" and recipe["method_options"]["pcd_weight"]
    )
    if record["format_version"] == 1 and has_changed:
        plugins["method"] = "built in, revision 1"
    return record | {"settings": settings | {"recipe": recipe, "plugins": plugins}}


def keys_read(stored: Keys) -> Keys:
    """Of a recipe that any release stored, the keys that its run reads."""
    if is_of_an_early_run(stored):
        stored = upgraded(stored)  # Format 1 recorded only the options that were given.
        variant = {"variant": name} if (name := stored["encoder"].partition("/")[2]) else {}
        options = {
            "method_options": methods.configure(stored["method"], stored["method_options"]),
            "encoder_options": encoders.registry.load(stored["encoder"]).Config(**stored["encoder_options"] | variant),
        }
        stored |= {key: config.model_dump(mode="json") for key, config in options.items()}
    stored = _with_keys_of_format_4(stored)
    return Recipe.around(Network.taken_from(stored), stored).keys()


def config_to_resume_with(config: ModelConfig, format_version: int) -> ModelConfig:
    """A run that an earlier release began ends on the frames that it began with, and in the same number format."""
    return config if format_version >= 3 else config.model_copy(update={"stride_by_time": False, "int8": False})
