"""A run's first stage: the model that it starts from."""

from pathlib import Path
from typing import Any

import torch

from acan_data.errors import AcanError, listing
from acan_train.encoders.weights import digest
from acan_train.features.backbones import BackboneConfig
from acan_train.models.config import ModelConfig
from acan_train.models.model import Model, build_model
from acan_train.models.saving import load_model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.reading import colour_of, labelled_clips
from acan_train.runs.task import Task

_ARCHITECTURE = {
    "method",
    "method_options",
    "encoder",
    "encoder_options",
    "frames",
    "size",
    "stride",
    "framing",
    "level_by_clip",
}


def start(recipe: Recipe, task: Task, device: torch.device) -> Model:
    """New heads on the recipe's encoders or, for a task without sources, the saved model."""
    torch.manual_seed(recipe.seed)
    if task.saved:
        model = load_model(Path(recipe.weights).parent, device).changed(test_clips=recipe.test_clips)
    else:
        config = ModelConfig(
            **recipe.model_dump(include=_ARCHITECTURE) | target_facts(recipe, task),
            exact=recipe.precision == "fp32",
            frozen=bool(recipe.encode_once),
            beside=tuple(BackboneConfig(**backbone.model_dump(exclude={"weights"})) for backbone in recipe.beside),
            classes=task.classes,
            windows=task.dataset.windows,
            batchnorm_statistics="training",
        )
        model = build_model(config, [backbone.weights for backbone in recipe.backbones], device)
    if model.frozen is None:
        model.method.encoder.freeze(recipe.frozen_stages)
        model.method.encoder.blank_features(model.config.frames, model.config.size)  # Refuses a shape it cannot take.
    return model


def target_facts(recipe: Recipe, task: Task) -> dict[str, Any]:
    """The keys of a model's config that its target decides."""
    return {
        "domain": task.target.domain,
        "colour": colour_of(task, recipe, task.target.domain)[1],
        "test_clips": recipe.test_clips,
        "labelled_clips": labelled_clips(task, recipe),
        "class_bias": (),
        "scaling": task.dataset.scaling,
    }


def published_digest(model: Model, recipe: Recipe) -> str | None:
    """Of the weights that were downloaded, so that a resumed run notices if they have changed."""
    if recipe.weights != "pretrained":
        return None
    encoder = model.method.encoder if model.frozen is None else model.frozen.networks[0]
    part = encoder.published_part()
    return model.frozen.digests[0] if model.frozen is not None and part is encoder else digest(part)


def adapting_recipe(recipe: Recipe, saved: ModelConfig, weights: Path) -> Recipe:
    """The recipe with the saved model's network in it. One that names another network is refused."""
    network = saved.model_dump(mode="json", include={*_ARCHITECTURE, "beside"})
    inherited: dict[str, Any] = {"test_clips": saved.test_clips, "encode_once": int(saved.frozen)}
    given = recipe.model_dump(exclude_unset=True)
    whole = Recipe.model_validate(inherited | given | network | {"weights": str(weights)})
    asked = Recipe.model_validate(network | given)
    changed = [key for key in network if getattr(asked, key) != getattr(whole, key)]
    if changed := changed + ["encode_once"] * (bool(whole.encode_once) != saved.frozen):
        raise AcanError(listing("The saved model decides these keys, so adapting cannot change them:", changed))
    return whole
