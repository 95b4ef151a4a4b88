"""The stages between a run's first model and its last: learn, select, adapt."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from acan_data.store.dataset import Split
from acan_train.adaptation import Step, Target
from acan_train.evaluation.predictions import predict_sample, predict_split
from acan_train.evaluation.selection import RULES
from acan_train.methods import Method, TableMethod, Tables
from acan_train.methods.encoder_tuning import EncoderTuning
from acan_train.models.familiarity import Familiarity
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model
from acan_train.training.batchnorm import batchnorm_layers, with_statistics_of
from acan_train.training.snapshots import Snapshots

Steps = dict[str, Step]


def learn(model: Model, sources: Sequence[Split], target: Target, snapshots: Snapshots) -> None:
    """From the sources and from `--labels`. A saved model has no sources, and so learns only from the labels."""
    method, target = model.method, replace(target, trainer=target.trainer.for_stage("learn"))
    if isinstance(method, TableMethod):
        assert isinstance(model, FrozenModel)
        tables = Tables(
            [model.table(source, target.reader) for source in sources],
            model.table(target.clips.first(method.most_target_clips), target.reader).rows,
            model.table(target.labelled, target.reader) if target.labelled else None,
            None if target.mix is None else target.mix.to(model.device),
        )
        with torch.no_grad():
            (method.fit if sources else method.refit)(tables)
    elif sources:
        assert isinstance(method, Method)
        target.trainer.train(method, model, sources, target.clips, target.labelled, snapshots)
    elif target.labelled:
        # The model's BatchNorm statistics are all that is left of its source, and every later step starts from them.
        target.train(EncoderTuning(method), model, freeze_batchnorm=True)
    method.drop_training_parts()


def score_snapshot(
    model: Model, rules: Sequence[str], splits: dict[str, Split], sources: Sequence[Split], steps: Steps, target: Target
) -> dict[str, float]:
    """Each rule's score for the model. On the target it is first adapted, by the steps that need no training."""
    probabilities, quick_steps = {}, {name: step for name, step in steps.items() if not step.trains}
    for name in sorted({RULES[rule].split for rule in rules}):
        if (domain := splits[name].domain) == target.clips.domain:
            ready = adapt(for_source(model, sources[0], steps, target), quick_steps, target)
        else:
            ready = for_source(model, target.reader.dataset.split(domain, "train").labelled(), steps, target)
        probabilities[name] = predict_split(ready, splits[name], target.reader).probabilities
    return {rule: RULES[rule].score(probabilities[RULES[rule].split], splits[RULES[rule].split]) for rule in rules}


def for_source(model: Model, source: Split, steps: Steps, target: Target) -> Model:
    """Training mixes the domains' BatchNorm statistics, and a step that moves them has to start from the source's."""
    is_needed = any(step.replaces_statistics for step in steps.values())
    return with_statistics_of(source, model, target.reader, target.seed) if is_needed else model


def with_summary_of(sources: Sequence[Split], model: Model, steps: Steps, target: Target) -> Model:
    """With all that the model needs to know of its sources from here on."""
    if not sources:
        return model
    own = [for_source(model, source, steps, target) for source in sources]
    features = [predict_sample(*pair, target.reader).features for pair in zip(own, sources, strict=True)]
    labels = [label for source in sources for label in source.labels[: model.affordable_clips]]
    familiarity = Familiarity(len(model.config.classes), features[0].shape[1])
    familiarity.learn_source(torch.cat(features), torch.tensor(labels), model.method.encoder.emphasis().cpu())
    model = own[0].changed(knows_source=True)
    model.familiarity = familiarity.to(model.device)
    return model


def adapt(model: Model, steps: Steps, target: Target) -> Model:
    """The result keeps what the steps changed, so that `unadapted()` gives `model` again."""
    adapted = model.changed()
    for name, step in steps.items():
        adapted = step(adapted, replace(target, trainer=target.trainer.for_stage(name)))
    if steps and adapted.familiarity:
        probabilities, features = (rows.to(model.device) for rows in target.answers(adapted))
        adapted.familiarity.learn_target(features, probabilities)
    after = adapted.own_tensors()
    adapted.before_steps = {key: value for key, value in model.own_tensors().items() if not value.equal(after[key])}
    return adapted if batchnorm_layers(model.method) else adapted.changed(batchnorm_statistics="none")
