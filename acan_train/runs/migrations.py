"""Reading runs of earlier formats. Format 1 recorded only the options that were given, and no plugin's version."""

from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from acan_train import encoders, methods
from acan_train.recipes import with_classifier_only_as_a_key
from acan_train.recipes.parsing import merge, nested
from acan_train.runs.settings import plugin_versions

_FIRST_REVISION = "built in, revision 1"
# Format 1's recipes gave these keys other values than today's do, so the same command no longer means the same run.
_CHANGED_DEFAULTS = (
    "batch_size",
    "classifier_only",
    "flip",
    "frames",
    "size",
    "stride",
    "target_mix",
    "method_options.dropout",
    "optimizer.adapter_rate",
)
# And its recipes for frozen features had another network.
_FROZEN_DEFAULTS = ("method", "encoder", "weights", "beside", "encode_once", "framing", "level_by_clip")


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    recipe = upgraded_recipe(record["settings"]["recipe"])
    plugins = plugin_versions(recipe["method"], recipe["encoder"])
    if recipe["method"] == "acan" and recipe["method_options"]["pcd_weight"]:
        plugins["method"] = _FIRST_REVISION
    return record | {"settings": record["settings"] | {"recipe": recipe, "plugins": plugins}}


def upgraded_recipe(stored: dict[str, Any]) -> dict[str, Any]:
    recipe = with_classifier_only_as_a_key(stored)
    method, (family, _, variant) = recipe["method"], recipe["encoder"].partition("/")
    given = ({"dropout": 0.8} if method == "infomax" else {}) | recipe["method_options"]
    recipe["method_options"] = methods.configure(method, given).model_dump(mode="json")
    given = recipe["encoder_options"] | ({"variant": variant} if variant else {})
    recipe["encoder_options"] = encoders.registry.load(family).Config(**given).model_dump(mode="json")
    recipe["target_mix"] = "even"  # What its target statistics assumed.
    optimizer = recipe["optimizer"]
    optimizer["milestones"] = [max(share, 0) for share in optimizer["milestones"] if share <= 1]
    if recipe["encode_once"] and recipe["weights"] != "none" and not recipe.get("classifier_only"):
        optimizer["adapter_rate"] = optimizer["encoder_rate"]
    return recipe


def former_defaults(recipe: dict[str, Any], format_version: int) -> dict[str, Any]:
    """What a cut run keeps from its own recipe, so that the command that began it also finishes it."""
    if format_version == 2:  # Only V-JEPA 2's defaults have changed since.
        return {key: recipe[key] for key in ("encoder", "encoder_options", "beside") if recipe["encoder"] == "vjepa2"}
    kept: dict[str, Any] = {}
    for key in _CHANGED_DEFAULTS + (_FROZEN_DEFAULTS if recipe["encode_once"] else ()):
        with suppress(KeyError):
            kept = merge(kept, nested(key, reduce(getitem, key.split("."), recipe)))
    return kept
