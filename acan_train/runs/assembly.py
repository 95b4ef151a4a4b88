"""From a recipe to the untrained network."""

from typing import NamedTuple

import torch

from acan_data.errors import AcanError
from acan_train import encoders, methods, recipes
from acan_train.encoders import Encoder
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.features.adapter import Adapter
from acan_train.methods import Method
from acan_train.recipes.recipe import Recipe
from acan_train.runtime import processes


class Assembly(NamedTuple):
    recipe: Recipe
    """Completed."""
    method: Method
    frozen: Encoder | None
    """Under `encode_once`, the encoder that comes before the method."""


def assemble(recipe: Recipe, num_classes: int, device: torch.device) -> Assembly:
    methods.configure(recipe.method, recipe.method_options)  # Fail on a wrong name before any weights are fetched.
    if recipe.encode_once and recipe.batch_size < 2 * processes.world_size():
        raise AcanError(
            "encode_once standardises each batch, so --batch-size must give each process two clips or more."
        )
    torch.manual_seed(recipe.seed)
    encoder = encoders.create(recipe.encoder, recipe.weights, **recipe.encoder_options)
    recipe = recipes.complete(recipe, encoder)
    encoder.freeze(recipe.frozen_stages)
    prepare_convolutions(encoder, device)
    blank = encoder.blank_features(recipe.shape.frames, recipe.shape.size)
    trained = Adapter(encoder.spec, blank) if recipe.encode_once else encoder
    method = methods.create(recipe.method, trained, num_classes, **recipe.method_options)
    prepare_convolutions(method, device)
    return Assembly(recipe, method.to(device), encoder.to(device) if recipe.encode_once else None)
