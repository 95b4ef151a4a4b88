"""`acan train`: build a model, learn from the source, select a snapshot, adapt, score and save."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from acan_data.errors import AcanError, as_acan_errors
from acan_data.store.dataset import Dataset, Split, open_dataset
from acan_train import recipes
from acan_train.adaptation import Target
from acan_train.encoders.weights import digest
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.selection import RULES, Selected
from acan_train.learning.fit import fit
from acan_train.learning.ridge_start import start_from_ridge
from acan_train.learning.settings import Steps
from acan_train.learning.snapshots import Snapshots
from acan_train.methods import Method
from acan_train.models import sharing
from acan_train.models.building import new_model
from acan_train.models.config import ModelConfig
from acan_train.models.folder import EVERY_FILE
from acan_train.models.model import Model
from acan_train.models.settings import Network
from acan_train.recipes.recipe import Recipe, refuse_unread
from acan_train.runs.announcing import announce, warn_of_seen_labels
from acan_train.runs.labels import Columns, labels_in
from acan_train.runs.migrations import config_to_resume_with
from acan_train.runs.result import Run, score_and_save
from acan_train.runs.runtime import Place, Runtime
from acan_train.runs.settings import Settings
from acan_train.runs.stages import adapted, with_source_statistics, with_summary_of
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.global_state import own_global_state


@as_acan_errors()
@own_global_state()
def train(
    data: Place | Dataset,
    source: str | Sequence[str] | None = None,
    target: str | None = None,
    out: Place | None = None,
    *,
    labels: Place | None = None,
    column: Columns = None,
    recipe: Place | None = None,
    checkpoint_every: int = 200,
    workers: int | None = None,
    cache: Place | None = None,
    log_with: str | Sequence[str] | None = None,
    push_to_hub: str | None = None,
    public: bool = False,
    shared_weights: Place | None = None,
    **settings: Any,
) -> Run:
    """Learn from the labelled `source` domains, and adapt to the unlabelled `target`.

    Without a source, it learns from the few `labels` of the target alone.

    Any other keyword sets that key of the recipe, such as `method="acan"`, `max_steps=60` or `adapt=[]`.
    `set` takes keys as `--set` does. The same call resumes a run that was cut short.
    """
    if target is None or out is None:
        raise AcanError("Say which domain the model is for, with `target`, and where the run goes, with `out`.")
    keys = recipes.from_keywords(settings)
    start = str(recipe) if recipe else recipes.starting_point(keys.get("encoder"), keys.get("method"))
    written = recipes.load(start, keys)
    chosen = written.for_training()
    refuse_unread(chosen.unread(written.given))
    runtime = Runtime(out, chosen, workers, checkpoint_every, cache, log_with)
    if not runtime.folder.has_work:  # Stored work keeps its features.
        chosen.network.check_tap()
    dataset, given = open_dataset(data), labels_in(labels, column)
    names = [source] if isinstance(source, str) else [] if source is None else list(source)
    task = Task.between(dataset, names, target, given) if names else Task.from_labels(dataset, target, given)
    rules = chosen.learn.rules if isinstance(chosen.learn, Steps) else []
    splits = task.evaluation_splits(chosen.general.score_split, rules)
    if push_to_hub:
        sharing.destination(push_to_hub, public).check(EVERY_FILE)
    identity = Settings.of(chosen.keys(), task.source_name, target, task.dataset.manifest.checksum, task.labelled)
    runtime.result_of(identity)  # Refuses another run's folder before any download.

    sources = task.labelled_splits(chosen.network.method_class)
    colour_domain = target if chosen.input.normalise_by_domain else sources[0].domain
    config = config_to_resume_with(config_for(chosen, task, colour_domain), runtime.folder.format_version)
    unlabelled, steps = runtime.target(task, config), chosen.adapt.steps
    announce(chosen, task, config, unlabelled, runtime.device)
    torch.manual_seed(chosen.general.seed)
    model = new_model(config, chosen.network.backbones, runtime.device)
    warn_of_seen_labels(model)
    if chosen.network.weights == "pretrained":
        identity = identity.with_weights(_published_digest(model))

    if not (metrics := runtime.result_of(identity)):
        model.inputs.prepare_to_train(unlabelled.trainer.settings.frozen_stages if unlabelled.trainer else 0)
        with runtime.working(identity, task, unlabelled):
            if isinstance(chosen.learn, Steps):
                selected = _learn_in_steps(model, chosen, sources, unlabelled, splits, runtime.folder.snapshots)
            else:
                fit(model, sources, task.target, task.labelled, unlabelled.mix, unlabelled.reader)
                selected = Selected()
            model.method.drop_training_parts()
            model = adapted(with_summary_of(sources, model, steps, unlabelled), steps, unlabelled)
            scored, shared = splits.get("scored target"), Path(shared_weights) if shared_weights else None
            metrics = score_and_save(
                model, runtime, identity, task, unlabelled, scored, selected, colour_domain, shared
            )
    is_pushed = push_to_hub and processes.rank() == 0
    return Run(Path(out), metrics, sharing.push(Path(out), str(push_to_hub), public=public) if is_pushed else None)


def config_for(recipe: Recipe[Network], task: Task, colour_domain: str) -> ModelConfig:
    precision = recipe.general.precision
    return recipe.network.config_with(
        **task.facts_for(recipe.network.method_class),
        colour=task.dataset.domain(colour_domain).colour,
        test_clips=recipe.general.test_clips,
        exact=precision == "fp32",
        int8=precision == "auto",
        windows=task.dataset.windows,
    )


def _published_digest(model: Model) -> str:
    """That of a frozen encoder takes seconds, and is known already."""
    network, known = model.inputs.networks[0], model.inputs.digests
    return known[0] if known and network.published_part() is network else digest(network.published_part())


def _learn_in_steps(
    model: Model, recipe: Recipe[Network], sources: list[Split], target: Target, splits: dict[str, Split], folder: Path
) -> Selected:
    """Trains the model in place, and leaves it at the snapshot that the recipe's rule selects."""
    trainer = target.trainer
    assert trainer and isinstance(model.method, Method)
    settings, steps, scores = trainer.settings, recipe.adapt.steps, dict[int, dict[str, float]]()
    snapshots = Snapshots(model.method, folder, trainer.steps, settings.snapshots if settings.rules else 1)
    if model.config.start == "ridge":
        start_from_ridge(model, sources, target.reader)
    trainer.train(model.method, model, sources, target.clips, target.labelled, snapshots)
    model.method.drop_training_parts()

    def probabilities_on(split: Split) -> torch.Tensor:
        """On the target, the model is first adapted by the steps that need no training."""
        if split.domain == target.clips.domain:
            quick_steps = {name: step for name, step in steps.items() if not step.trains}
            ready = adapted(with_summary_of(sources[:1], model, steps, target), quick_steps, target)
        else:
            source = target.reader.dataset.split(split.domain, "train").labelled()
            ready = with_source_statistics(model, source, steps, target)
        return predict_split(ready, split, target.reader).probabilities

    for step in snapshots.steps:
        snapshots.restore(step)
        found = {
            name: probabilities_on(splits[name]) for name in sorted({RULES[rule].split for rule in settings.rules})
        }
        scores[step] = {
            rule: RULES[rule].score(found[RULES[rule].split], splits[RULES[rule].split]) for rule in settings.rules
        }
    selected = Selected.among(scores, settings)
    snapshots.restore(selected.selected_step)
    return selected
