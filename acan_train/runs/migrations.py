"""Reading runs of earlier formats."""

from typing import Any

from acan_train import encoders, methods
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model
from acan_train.recipes.completion import with_steps
from acan_train.recipes.migrations import upgraded
from acan_train.recipes.recipe import Recipe
from acan_train.runs.settings import plugin_versions


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    settings, recipe = record["settings"], upgraded_recipe(record["settings"]["recipe"])
    plugins = plugin_versions(recipe.method, recipe.encoder, recipe.adapt or ()) | settings.get("plugins", {})
    # Format 1 recorded no versions. Only these two methods have changed since.
    has_changed = recipe.method == "mk-mmd" or (recipe.method == "acan" and recipe.method_options["pcd_weight"])
    if record["format_version"] == 1 and has_changed:
        plugins["method"] = "built in, revision 1"
    return record | {"settings": settings | {"recipe": recipe.model_dump(mode="json"), "plugins": plugins}}


def upgraded_recipe(stored: dict[str, Any]) -> Recipe:
    """Format 1 recorded only the options that were given."""
    recipe = Recipe(**upgraded(stored))
    variant = {"variant": name} if (name := recipe.encoder.partition("/")[2]) else {}
    options = {
        "method_options": methods.configure(recipe.method, recipe.method_options),
        "encoder_options": encoders.registry.load(recipe.encoder).Config(**recipe.encoder_options | variant),
    }
    completed = {key: config.model_dump(mode="json") for key, config in options.items()}
    return with_steps(recipe.model_copy(update=completed), recipe.method)


def as_begun(model: Model, format_version: int) -> Model:
    """A cut run ends on the frames that it began with, and in the same number format."""
    if format_version >= 3:
        return model
    if isinstance(model, FrozenModel):
        model.frozen.int8 = False
    return model.changed(stride_by_time=False, int8=False)
