"""The choice among a run's snapshots."""

from torch import Tensor

from acan_data.store.dataset import Split
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.selection import RULES
from acan_train.models.model import Model
from acan_train.runs.adapting import for_domain, for_target
from acan_train.runs.reading import Reading


def with_weights(model: Model, weights: dict[str, Tensor]) -> Model:
    model = model.changed()
    model.method.load_state_dict(weights)
    return model


def merits(model: Model, reading: Reading, evidence: dict[str, Split]) -> dict[str, float]:
    """Each rule's opinion of one snapshot. On a source's clips, it is given that source's statistics."""
    rules, predictions = {name: RULES[name] for name in reading.recipe.rules}, dict[str, Tensor]()
    for training in (*reading.task.sources, reading.task.target):
        needed = {rule.evidence for rule in rules.values() if evidence[rule.evidence].domain == training.domain}
        if needed:
            is_target = training is reading.task.target
            adapted = for_target(model, reading) if is_target else for_domain(model, reading, training)
            for name in sorted(needed):
                predictions[name] = predict_split(adapted, reading.scoring(evidence[name])).probabilities
    return {name: rule.merit(predictions[rule.evidence], evidence[rule.evidence]) for name, rule in rules.items()}
