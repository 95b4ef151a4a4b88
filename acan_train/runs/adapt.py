"""`acan adapt`: load a model, learn from any labels of the target, adapt, score and save."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from acan_data.errors import as_acan_errors
from acan_data.store.dataset import Dataset, open_dataset
from acan_data.system.files import checksum
from acan_train import recipes
from acan_train.encoders.weights import digest
from acan_train.evaluation.selection import Selected
from acan_train.features.store import short_digest
from acan_train.learning.fit import fit
from acan_train.methods import TableMethod
from acan_train.methods.encoder_tuning import EncoderTuning
from acan_train.models.building import ready_on
from acan_train.models.config import ModelConfig
from acan_train.models.folder import WEIGHTS, locate_model
from acan_train.models.model import Model
from acan_train.models.saving import read_model
from acan_train.recipes.recipe import Recipe, refuse_unread
from acan_train.runs.announcing import announce, warn_of_seen_labels
from acan_train.runs.labels import Columns, labels_in
from acan_train.runs.result import Run, score_and_save
from acan_train.runs.runtime import Place, Runtime
from acan_train.runs.settings import Settings
from acan_train.runs.stages import adapted
from acan_train.runs.task import Task
from acan_train.runtime.global_state import own_global_state


@as_acan_errors()
@own_global_state()
def adapt(
    model: Model | Run | Place,
    data: Place | Dataset,
    target: str,
    out: Place,
    *,
    labels: Place | None = None,
    column: Columns = None,
    recipe: Place | None = None,
    checkpoint_every: int = 200,
    workers: int | None = None,
    cache: Place | None = None,
    log_with: str | Sequence[str] | None = None,
    **settings: Any,
) -> Run:
    """Adapt a trained model to the unlabelled `target`, without the source's videos. `model` is left as it is."""
    saved, weights = _with_its_digest(model)
    task = Task.source_free(open_dataset(data), saved.config, target, labels_in(labels, column))
    written = recipes.load(str(recipe or "adapt"), recipes.from_keywords(settings))
    chosen = written.for_adapting(saved.config, bool(labels))
    refuse_unread(chosen.unread(written.given))
    runtime = Runtime(out, chosen, workers, checkpoint_every, cache, log_with)
    scored = task.evaluation_splits(chosen.general.score_split).get("scored target")
    identity = Settings.of(chosen.keys(), "", target, task.dataset.manifest.checksum, task.labelled, saved.config)
    identity = identity.with_weights(weights)
    if metrics := runtime.result_of(identity):
        return Run(Path(out), metrics)

    model, steps = ready_on(runtime.device, _starting_again(saved, chosen, task)), chosen.adapt.steps
    unlabelled = runtime.target(task, model.config, next((name for name in steps if steps[name].trains), "learn"))
    announce(chosen, task, model.config, unlabelled, runtime.device)
    warn_of_seen_labels(model)
    torch.manual_seed(chosen.general.seed)
    model.inputs.prepare_to_train(unlabelled.trainer.settings.frozen_stages if unlabelled.trainer else 0)
    with runtime.working(identity, task, unlabelled):
        if isinstance(model.method, TableMethod):
            fit(model, [], task.target, task.labelled, unlabelled.mix, unlabelled.reader)
        elif task.labelled:
            # The model's BatchNorm statistics are all that is left of its source, and the steps start from them.
            unlabelled.for_stage("learn").train(EncoderTuning(model.method), model, freeze_batchnorm=True)
        model = adapted(model, steps, unlabelled)
        taken = unlabelled.trainer.steps if unlabelled.trainer else 0
        selected = Selected(steps=taken, selected_step=taken)
        colour_domain = target if chosen.input.normalise_by_domain else saved.config.domain
        return Run(
            Path(out), score_and_save(model, runtime, identity, task, unlabelled, scored, selected, colour_domain)
        )


def _with_its_digest(model: Model | Run | Place) -> tuple[Model, str]:
    if not isinstance(model, Model):
        return read_model(folder := locate_model(model)), checksum(folder / WEIGHTS)
    own = (digest(part) for part in model.children() if part is not model.frozen)
    return model, short_digest(*model.inputs.digests, *own) if model.frozen else digest(model)


def _starting_again(saved: Model, recipe: Recipe[ModelConfig], task: Task) -> Model:
    """The model before its adaptation steps, with room for any new classes. So adapting twice gives the same model."""
    model, own, facts = saved.unadapted(), saved.config, task.facts_for(saved.config.method_class)
    if added := task.classes[len(own.classes) :]:
        model.method.add_classes(added)
        if model.familiarity:
            model.familiarity.add_classes(len(added))
    facts["labelled_cuts"] = tuple(sorted({*own.labelled_cuts, *facts["labelled_cuts"]}))
    facts["colour"] = task.dataset.domain(task.target.domain).colour if recipe.input.normalise_by_domain else own.colour
    model.config = model.config.model_copy(update=facts | {"test_clips": recipe.general.test_clips})
    return model
