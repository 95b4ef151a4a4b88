"""Holding a recipe against the method and encoders that it names."""

from typing import Any

from acan_data.errors import AcanError
from acan_train import encoders, methods
from acan_train.encoders.weights import WithoutInitialising
from acan_train.recipes.recipe import Beside, Recipe


def complete(recipe: Recipe) -> Recipe:
    """With all that the recipe leaves to its method and encoders written out. No weights are fetched."""
    options = methods.configure(recipe.method, recipe.method_options).model_dump(mode="json")
    recipe = recipe.model_copy(update={"encoder_options": _for_the_tap(recipe) | recipe.encoder_options})
    first, *others = map(_completed, recipe.backbones)
    return Recipe.model_validate(recipe.model_dump() | first | {"method_options": options, "beside": others})


def check(recipe: Recipe) -> None:
    """Refuses a recipe that cannot give its method what that asks for."""
    kind, name, stored = methods.registry.load(recipe.method), f"The method {recipe.method}", recipe.encode_once
    if stored and kind.needs_pixels:
        raise AcanError(f"{name} needs pixels, but encode_once gives it features. Use --recipe finetune.")
    if 0 < stored < (views := max(kind.source_views, kind.target_views)):
        raise AcanError(f"{name} needs {views} views of a video, but encode_once stores {stored}. Raise it.")
    if not stored and kind.fits_tables():
        raise AcanError(f"{name} fits tables of frozen features. Add --set encode_once=1, or choose another method.")
    if not stored and recipe.beside:
        raise AcanError("The backbones under `beside` are frozen, so they need encode_once. Add --set 'beside=[]'.")
    if stored and not kind.fits_tables() and recipe.batch_size < 2:
        raise AcanError("encode_once standardises each batch, so --batch-size must be two clips or more.")


def check_tap(recipe: Recipe) -> None:
    """Refuses to let a method take the zeros that stand for skipped patches for features."""
    for key, value in _for_the_tap(recipe).items():
        if recipe.encoder_options[key] != value:
            raise AcanError(
                f"The method {recipe.method} reads every position of {recipe.encoder}'s map, so it needs "
                f"encoder_options.{key}={value}. Remove that setting from the recipe."
            )


def _for_the_tap(recipe: Recipe) -> dict[str, Any]:
    if not (options := encoders.registry.load(recipe.encoder.partition("/")[0]).options_for_a_whole_tap):
        return {}
    with WithoutInitialising():
        blank = encoders.create(recipe.encoder, "none", **recipe.encoder_options)
        return dict(options) if methods.create(recipe.method, blank, 2, **recipe.method_options).needs_tap else {}


def _completed(backbone: Beside) -> dict[str, Any]:
    with WithoutInitialising():
        blank = encoders.create(backbone.encoder, "none", **backbone.encoder_options)
    return backbone.model_dump() | {
        "encoder_options": blank.config.model_dump(mode="json"),
        "frames": backbone.frames or blank.spec.frames,
        "size": backbone.size or blank.spec.size,
    }
