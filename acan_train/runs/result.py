"""The end of a run: its model is scored and saved. Apart from the oracle, only this reads the target's test labels."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.system import markdown
from acan_train import recipes
from acan_train.adaptation import Target
from acan_train.evaluation.label_free import LabelFreeChecks
from acan_train.evaluation.predictions import map_videos
from acan_train.evaluation.scores import score
from acan_train.evaluation.selection import Selected, collapse_warning
from acan_train.evaluation.table import predictions_csv
from acan_train.models.config import ModelConfig
from acan_train.models.model import Model
from acan_train.models.reading import Reader
from acan_train.models.saving import load_model, save_model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.runtime import Runtime
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.global_state import default_device


@dataclass(frozen=True)
class Run:
    """A finished run. Printing it gives its result in words."""

    path: Path
    metrics: Metrics
    revision: str | None = None
    """Of the model on the Hub, if it was pushed."""

    @cached_property
    def model(self) -> Model:
        return load_model(self.path, default_device())

    @property
    def seconds(self) -> float | None:
        """How long it took, from its first encoding or step to its saved model. Earlier releases did not record it."""
        return RunFolder(self.path).read_record().get("seconds")

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.metrics.describe()


def score_and_save(
    model: Model,
    runtime: Runtime,
    settings: Settings,
    task: Task,
    target: Target,
    scored: Split | None,
    selected: Selected,
    colour_domain: str,
    shared_weights: Path | None = None,
) -> Metrics:
    """Without a `scored` split, the predictions and the checks are for the target's training clips."""
    config, recipe, folder, split = model.config, runtime.recipe, runtime.folder, scored or target.clips
    # Only on stored features does a second model cost next to nothing.
    unadapted = model.unadapted() if recipe.adapt.steps and config.frozen and not scored else None
    probabilities, unfamiliarity, before = _answers(model, unadapted, split, target.reader)
    checks = LabelFreeChecks.of(probabilities, before, unfamiliarity, config.classes, _is_the_default(config, recipe))
    may_collapse = selected.steps and not isinstance(recipe.adapt.target_mix, dict)
    metrics = Metrics(
        **selected.model_dump(),
        scores=score(probabilities, scored) if scored else None,
        outlook=None if scored else checks,
        method=config.method,
        encoder=config.encoder,
        adapt=list(recipe.adapt.steps),
        seed=recipe.general.seed,
        source=task.source_name,
        sources=task.source_domains,
        target=config.domain,
        collapse_warning=collapse_warning(probabilities, config.classes) if may_collapse else None,
        mixed_code_warning=processes.from_main(lambda: folder.mixed_code_warning(settings)),
        uses_target_labels=bool(config.labelled_clips),
        labels_used=len(config.labelled_clips),
        labels_unused=task.labels_unused(set(config.labelled_clips)),
        source_free=None if task.sources else " and ".join(recipe.adapt.steps or ["no step"]),
        normalisation={"domain": None if config.level_by_clip else colour_domain}
        | config.colour.model_dump(mode="json"),
        batchnorm_statistics=config.batchnorm_statistics,
        dataset=task.dataset.provenance,
        partial=task.dataset.manifest.partial,
    )
    if processes.rank() == 0:
        folder.outputs.write(folder.predictions, predictions_csv(probabilities, unfamiliarity, split, config.classes))
        save_model(model, _card(model, settings, metrics), folder.model, folder.outputs, shared_weights)
        folder.finish(metrics)
    runtime.trackers.log({key: value for key, value in metrics.flat().items() if type(value) is float}, metrics.steps)
    return processes.from_main(lambda: metrics)  # The other processes wait here until the model is saved.


def _answers(
    model: Model, unadapted: Model | None, split: Split, reader: Reader
) -> tuple[Tensor, list[float | None], Tensor | None]:
    """Each video's probabilities, its unfamiliarity, and its probabilities under the `unadapted` model."""
    views = model.config.test_clips

    def answer(inputs: Tensor) -> list[Tensor]:
        """The features are not kept, since those of a large split take gigabytes."""
        probabilities, features = model.answers(inputs, views)
        unlike = model.familiarity(features.to(model.device)).cpu() if model.familiarity else torch.zeros(0)
        return [probabilities, unlike, unadapted.answers(inputs, views).probabilities if unadapted else torch.zeros(0)]

    probabilities, unlike, before = map_videos(answer, model, model.inputs.for_scoring(split, reader, views), views)
    return probabilities, unlike.tolist() or [None] * len(split), before if unadapted else None


def _is_the_default(config: ModelConfig, recipe: Recipe[Any]) -> bool:
    """The verdict was measured on the default alone. Labels or a given mix change classes for good reasons."""
    default = recipes.load("default").values
    has_its_encoders = [each.encoder for each in config.backbones] == [default["encoder"], *default["beside"]]
    knows_more = config.labelled_clips or recipe.adapt.target_mix != "unknown"
    is_alike = (config.method, recipe.adapt.adapt) == (default["method"], config.method_class.adapt)
    return has_its_encoders and is_alike and not knows_more


def _card(model: Model, settings: Settings, metrics: Metrics) -> str:
    origin = None if settings.recipe.get("weights") == "none" else model.method.encoder.spec.origin
    recipe = settings.recipe_yaml(for_sharing=True)
    template = markdown.templates(Path(__file__).parent).get_template("card.md")
    return template.render(config=model.config, metrics=metrics, origin=origin, recipe=recipe)
