"""The stages that fit a trained model to its target: statistics, the known mix, and what is unfamiliar."""

from dataclasses import replace

import torch

from acan_data.store.dataset import Split
from acan_train.evaluation.predictions import predict_split
from acan_train.losses import bias_for_mix
from acan_train.models.familiarity import Familiarity
from acan_train.models.model import Model, Verdicts
from acan_train.recipes.mix import shares_of
from acan_train.runs.fitting import team_for
from acan_train.runs.reading import Reading, teachers
from acan_train.training.statistics import batchnorm_layers, estimate_statistics, hold_back

_MOST_CLIPS = 256
"""Of one split, where each costs a pass of the network."""


def for_domain(model: Model, reading: Reading, split: Split) -> Model:
    """With all the statistics of this training split's domain."""
    estimated = reading.recipe.estimates_statistics
    origin = "none" if not batchnorm_layers(model.method) else "target" if estimated else "training"
    model = model.changed(domain=split.domain, colour=reading.colour(split), batchnorm_statistics=origin)
    if origin == "target":
        estimate_statistics(model.method, reading.training(split), reading.recipe.seed, team_for(model))
    return model


def for_sources(model: Model, reading: Reading) -> list[Model]:
    return [for_domain(model, reading, source) for source in teachers(reading.task, reading.recipe)]


def for_target(model: Model, on_sources: list[Model], reading: Reading) -> Model:
    """Unless the target is known to be even, it gets only the part of its statistics that is safe on any mix."""
    recipe, task = reading.recipe, reading.task
    adapted = for_domain(model, reading, task.target)
    is_even = recipe.target_mix == "even" or model.method.assumes_even_target
    if adapted.config.batchnorm_statistics == "target" and not is_even:
        hold_back(adapted.method, (on_sources[0] if on_sources else model).method)
    mix = shares_of(recipe.target_mix, task.classes)
    if mix is None or is_even or model.method.fits_tables():
        return adapted
    logits = _sampled(adapted, reading, task.target)[0].probabilities.clamp(min=1e-30).log()
    return adapted.changed(class_bias=tuple(bias_for_mix(logits, mix).tolist()))


def with_familiarity(model: Model, on_sources: list[Model], reading: Reading) -> Model:
    """A run without sources keeps what its saved model knows of them."""
    sources = teachers(reading.task, reading.recipe)
    model = model.changed(knows_source=bool(sources) or model.config.knows_source)
    if sources:
        seen = [_sampled(own, reading, source) for own, source in zip(on_sources, sources, strict=True)]
        labels = torch.tensor([label for _, split in seen for label in split.labels])
        features = torch.cat([verdicts.features for verdicts, _ in seen])
        model.familiarity = Familiarity(len(model.config.classes), features.shape[1])
        model.familiarity.learn_source(features, labels, model.method.encoder.emphasis().cpu())
    if model.familiarity and reading.recipe.target_statistics:
        probabilities, features = _sampled(model, reading, reading.task.target)[0]
        model.familiarity.cpu().learn_target(features, probabilities)
    return model.to(model.device)


def unadapted(trained: Model, saved: Model | None, reading: Reading) -> Model | None:
    """The model as it would be without the target. None if the target took part in training."""
    if saved is not None:
        method = saved.method.without_adaptation()
        return saved if method is None else Model(saved.config, method, saved.frozen)
    source = teachers(reading.task, reading.recipe)[0]
    if trained.method.fits_tables():
        method = trained.method.without_adaptation()
    else:
        method = None if trained.method.needs_target_clips or reading.task.labelled else trained.method
    config = trained.config.model_copy(update={"colour": reading.colour(source)})
    return None if method is None else Model(config, method, trained.frozen)


def _sampled(model: Model, reading: Reading, split: Split) -> tuple[Verdicts, Split]:
    """From one view of each clip, which under `encode_once` is already stored."""
    split = replace(split, entries=split.entries[: None if model.frozen else _MOST_CLIPS])
    return predict_split(model.changed(test_clips=1), reading.training(split)), split
