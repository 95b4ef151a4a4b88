"""The stages after learning: a domain's statistics, and the choice among snapshots."""

from torch import Tensor

from acan_data.store.dataset import Split
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.selection import RULES
from acan_train.models.model import Model
from acan_train.runs.fitting import team_for
from acan_train.runs.reading import Reading
from acan_train.training.statistics import batchnorm_layers, estimate_statistics


def with_weights(model: Model, weights: dict[str, Tensor]) -> Model:
    model = model.changed()
    model.method.load_state_dict(weights)
    return model


def with_statistics(model: Model, reading: Reading, split: Split) -> Model:
    """A model for the domain of this training split."""
    estimated = reading.recipe.estimates_statistics
    origin = "none" if not batchnorm_layers(model.method) else "target" if estimated else "training"
    model = model.changed(domain=split.domain, colour=reading.colour(split), batchnorm_statistics=origin)
    if origin == "target":
        estimate_statistics(model.method, reading.training(split), reading.recipe.seed, team_for(model))
    return model


def merits(model: Model, reading: Reading, evidence: dict[str, Split]) -> dict[str, float]:
    """Each rule's opinion of one snapshot. On a source's clips, it is given that source's statistics."""
    rules, predictions = {name: RULES[name] for name in reading.recipe.rules}, dict[str, Tensor]()
    for training in (*reading.task.sources, reading.task.target):
        needed = {rule.evidence for rule in rules.values() if evidence[rule.evidence].domain == training.domain}
        if needed:
            adapted = with_statistics(model, reading, training)
            predictions |= {name: predict_split(adapted, reading.scoring(evidence[name])) for name in sorted(needed)}
    return {name: rule.merit(predictions[rule.evidence], evidence[rule.evidence]) for name, rule in rules.items()}
