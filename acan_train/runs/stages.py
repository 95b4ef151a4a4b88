"""What comes between learning and scoring: summing up the source, and the adaptation steps."""

from collections.abc import Mapping, Sequence

import torch

from acan_data.store.dataset import Split
from acan_train.adaptation import Step, Target
from acan_train.evaluation.predictions import head_table, predict_sample
from acan_train.learning.batchnorm import batchnorm_layers, with_statistics_of
from acan_train.methods import LinearHead
from acan_train.models.familiarity import Familiarity
from acan_train.models.model import Model


def with_source_statistics(model: Model, source: Split, steps: Mapping[str, Step], target: Target) -> Model:
    """Training mixes the domains' BatchNorm statistics, and a step that moves them has to start from the source's."""
    is_needed = any(step.replaces_statistics for step in steps.values())
    return with_statistics_of(source, model, target.reader, target.seed) if is_needed else model


def with_summary_of(sources: Sequence[Split], model: Model, steps: Mapping[str, Step], target: Target) -> Model:
    """A copy of the model that holds all that it needs to know of its sources from here on."""
    pairs = [(with_source_statistics(model, source, steps, target), source) for source in sources]
    model = pairs[0][0].changed(knows_source=True)
    labels = torch.tensor([label for source in sources for label in source.labels[: model.inputs.max_clips]])
    features = torch.cat([predict_sample(*pair, target.reader).features for pair in pairs])
    model.familiarity = Familiarity(len(model.config.classes), features.shape[1])
    model.familiarity.learn_source(features, labels, model.method.encoder.emphasis().cpu())
    if isinstance(model.method, LinearHead) and not model.method.knows_source:
        rows = torch.cat([head_table(*pair, target.reader).rows for pair in pairs])
        model.method.summarise_source(rows, labels.to(model.device))
    model.familiarity.to(model.device)
    return model


def adapted(model: Model, steps: Mapping[str, Step], target: Target) -> Model:
    """A copy of the model after the steps. It keeps what they changed, so that `unadapted()` gives `model` again."""
    result = model.changed()
    for name, step in steps.items():
        result = step(result, target.for_stage(name))
    if steps and result.familiarity:
        probabilities, features = (rows.to(model.device) for rows in target.answers(result))
        result.familiarity.learn_target(features, probabilities)
    after = result.own_tensors()
    result.before_steps = {key: value for key, value in model.own_tensors().items() if not value.equal(after[key])}
    return result if batchnorm_layers(model.method) else result.changed(batchnorm_statistics="none")
