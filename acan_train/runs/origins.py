"""Where a run's model comes from: new heads on the recipe's encoders, or a saved model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from acan_train import encoders
from acan_train.encoders.weights import HUB_REVISIONS, digest
from acan_train.features.backbones import Backbones
from acan_train.methods import load as load_method
from acan_train.models.building import build_model, ready_on
from acan_train.models.config import ModelConfig, Published
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task


@dataclass(frozen=True)
class Origin:
    """The two kinds of run differ only in this."""

    config: ModelConfig
    colour_domain: str
    """Whose colour statistics the config holds."""
    settings: Settings
    load: Callable[[torch.device], tuple[Model, Settings]]
    """Fetches the weights. Only then is the digest of published ones known, so it returns the settings again."""


def new_model(recipe: Recipe, task: Task) -> Origin:
    labelled_splits = task.labelled_splits(load_method(recipe.method))
    domain = task.target.domain if recipe.normalise_by_domain else labelled_splits[0].domain
    config = recipe.config_with(
        **_facts(recipe, task, recipe.method),
        colour=task.dataset.domain(domain).colour,
        exact=recipe.precision == "fp32",
        int8=recipe.precision == "auto",
        classes=task.classes,
        labelled_cuts=task.labelled_cuts(load_method(recipe.method)),
        pretrained=[number for number, backbone in enumerate(recipe.backbones) if backbone.weights != "none"],
        windows=task.dataset.windows,
    )
    settings = _settings(recipe, task)

    def load(device: torch.device) -> tuple[Model, Settings]:
        networks = [encoders.create(each.encoder, each.weights, **each.encoder_options) for each in recipe.backbones]
        model = ready_on(device, build_model(config, networks))
        if isinstance(model, FrozenModel):
            model.config = config.model_copy(update={"published": _published(model.frozen, recipe)})
        if recipe.weights != "pretrained":
            return model, settings
        part = networks[0].published_part()
        published = model.frozen.digests[0] if isinstance(model, FrozenModel) and part is networks[0] else digest(part)
        return model, settings.with_weights(published)

    return Origin(config, domain, settings, load)


def saved_model(recipe: Recipe, task: Task, saved: Model, weights_sha256: str) -> Origin:
    """It starts again from the model before its adaptation steps, so adapting twice gives the same model."""
    own, domain = saved.config, task.target.domain if recipe.normalise_by_domain else saved.config.domain
    colour = task.dataset.domain(domain).colour if recipe.normalise_by_domain else own.colour
    cuts = tuple(sorted({*own.labelled_cuts, *task.labelled_cuts(own.method_class)}))
    facts = _facts(recipe, task, own.method) | {"colour": colour, "labelled_cuts": cuts}
    model = saved.unadapted().with_classes(task.classes).changed(**facts)
    settings = _settings(recipe, task, own).with_weights(weights_sha256)
    return Origin(model.config, domain, settings, lambda device: (ready_on(device, model), settings))


def _published(frozen: Backbones, recipe: Recipe) -> dict[int, Published]:
    return {
        number: Published(
            repo_id=network.repo_id, revision=HUB_REVISIONS[network.repo_id], sha256=frozen.digests[number]
        )
        for number, (network, backbone) in enumerate(zip(frozen.networks, recipe.backbones, strict=True))
        if network.repo_id in HUB_REVISIONS and backbone.weights == "pretrained"
    }


def _settings(recipe: Recipe, task: Task, saved: ModelConfig | None = None) -> Settings:
    domains = task.source_name, task.target.domain
    return Settings.of(recipe, *domains, task.dataset.manifest.checksum, task.labelled, saved)


def _facts(recipe: Recipe, task: Task, method: str) -> dict[str, Any]:
    return {
        "domain": task.target.domain,
        "test_clips": recipe.test_clips,
        "labelled_clips": task.labelled_clips(load_method(method)),
        "still_classes": task.still_classes,
        "scaling": task.dataset.scaling,
    }
