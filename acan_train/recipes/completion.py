"""Holding a recipe against the method, encoders and steps that it names."""

from collections.abc import Collection
from typing import Any

from acan_data.errors import AcanError
from acan_train import adaptation, encoders, methods
from acan_train.methods import BaseMethod, Method, TableMethod
from acan_train.models.settings import Backbone
from acan_train.recipes.recipe import Recipe


def complete(recipe: Recipe, given: Collection[str] = ()) -> Recipe:
    """With all that the recipe leaves to its plugins written out. No weights are fetched.

    `given` are the keys that the user chose.
    """
    options = methods.configure(recipe.method, recipe.method_options).model_dump(mode="json")
    recipe = recipe.model_copy(update={"encoder_options": _for_the_tap(recipe) | recipe.encoder_options})
    first, *others = map(_completed, recipe.backbones)
    recipe = Recipe.model_validate(recipe.model_dump() | first | {"method_options": options, "beside": others})
    return with_steps(recipe, recipe.method, given)


def with_steps(recipe: Recipe, method: str, given: Collection[str] = ()) -> Recipe:
    """A shipped recipe's steps give way to the method's own if they do not suit it. A user's are refused."""
    kind = methods.load(method)
    steps = kind.adapt if recipe.adapt is None else recipe.adapt
    if problems := [problem for step in steps if (problem := _unsuited(step, method, recipe))]:
        if "adapt" in given and recipe.adapt:
            raise AcanError(problems[0])
        steps = tuple(step for step in kind.adapt if not _unsuited(step, method, recipe))
    if isinstance(recipe.target_mix, dict) and trains_in_steps(kind) and "known-mix" not in steps:
        steps = (*steps, "known-mix")
    if strangers := sorted(recipe.step_options.keys() - set(steps)):
        raise AcanError(f"step_options has options for {strangers[0]!r}, which is not in the list `adapt`.")
    configs = {step: adaptation.create(step, **recipe.step_options.get(step, {})).config for step in steps}
    options = {step: values for step in steps if (values := configs[step].model_dump(mode="json"))}
    return recipe.model_copy(update={"adapt": steps, "step_options": options})


def check(recipe: Recipe) -> None:
    """Refuses a recipe that cannot give its method what that asks for."""
    kind, name, stored = methods.load(recipe.method), f"The method {recipe.method}", recipe.encode_once
    if not stored and recipe.beside:
        raise AcanError("The backbones under `beside` are frozen, so they need encode_once. Add --set 'beside=[]'.")
    if not stored and not trains_in_steps(kind):
        raise AcanError(
            f"{name} works only on the features of frozen encoders. Add --set encode_once=1, or choose another method."
        )
    if not stored or not trains_in_steps(kind):
        return
    assert issubclass(kind, Method)
    if kind.needs_pixels:
        raise AcanError(f"{name} needs pixels, but encode_once gives it features. Use --recipe finetune.")
    if stored < (views := max(kind.source_views, kind.target_views)):
        raise AcanError(f"{name} needs {views} views of a video, but encode_once stores {stored}. Raise it.")
    if recipe.batch_size < 2:
        raise AcanError("Training on stored features needs a --batch-size of two clips or more.")


def check_tap(recipe: Recipe) -> None:
    """Refuses to let a method take the zeros that stand for skipped patches for features."""
    for key, value in _for_the_tap(recipe).items():
        if recipe.encoder_options[key] != value:
            raise AcanError(
                f"The method {recipe.method} reads every position of {recipe.encoder}'s map, so it needs "
                f"encoder_options.{key}={value}. Remove that setting from the recipe."
            )


def trains_in_steps(kind: type[BaseMethod]) -> bool:
    return not issubclass(kind, TableMethod)


def _unsuited(step: str, method: str, recipe: Recipe) -> str | None:
    kind, needed = methods.load(method), adaptation.registry.load(step).follows
    if not issubclass(kind, needed) or (needed is Method and not trains_in_steps(kind)):
        usual = ", ".join(kind.adapt) or "none"
        return f"The adaptation step {step} cannot follow the method {method}. That method's usual steps are: {usual}."
    if adaptation.registry.load(step).replaces_statistics and recipe.freeze_batchnorm:
        return f"The step `{step}` changes BatchNorm's statistics, which freeze_batchnorm keeps. Drop one of them."
    return None


def _for_the_tap(recipe: Recipe) -> dict[str, Any]:
    if not (options := encoders.registry.load(recipe.encoder).options_for_a_whole_tap):
        return {}
    blank = encoders.blank(recipe.encoder, **recipe.encoder_options)
    return dict(options) if methods.create(recipe.method, blank, 2, **recipe.method_options).needs_tap else {}


def _completed(backbone: Backbone) -> dict[str, Any]:
    blank = encoders.blank(backbone.encoder, **backbone.encoder_options)
    return backbone.model_dump() | {
        "encoder_options": blank.config.model_dump(mode="json"),
        "frames": backbone.frames or blank.spec.frames,
        "size": backbone.size or blank.spec.size,
    }
