"""From a recipe to the untrained network."""

import torch

from acan_data.errors import AcanError
from acan_train import encoders, methods, processes
from acan_train.config import Recipe
from acan_train.convolutions import prepare_convolutions
from acan_train.encoders import Encoder
from acan_train.encoders.adapter import Adapter
from acan_train.methods import Method


def assemble(recipe: Recipe, num_classes: int, device: torch.device) -> tuple[Method, Encoder | None]:
    """The method, and under `encode_once` the frozen encoder that comes before it."""
    # Fail on a wrong name or option before any weights are fetched.
    methods.registry.load(recipe.method).Config.parse(
        recipe.method_options, f"options for the method {recipe.method!r}"
    )
    if recipe.encode_once and recipe.batch_size < 2 * processes.world_size():
        raise AcanError(
            "encode_once standardises each batch, so --batch-size must give each process two clips or more."
        )
    torch.manual_seed(recipe.seed)
    encoder = encoders.create(recipe.encoder, recipe.weights, **recipe.encoder_options)
    encoder.freeze(recipe.frozen_stages)
    prepare_convolutions(encoder)
    blank = encoder.blank_features(recipe.frames, recipe.size)
    trained = Adapter(encoder.spec, blank) if recipe.encode_once else encoder
    method = methods.create(recipe.method, trained, num_classes, **recipe.method_options)
    prepare_convolutions(method)
    return method.to(device), encoder.to(device) if recipe.encode_once else None
