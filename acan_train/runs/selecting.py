"""The choice among a run's snapshots."""

from torch import Tensor

from acan_data.store.dataset import Split
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.selection import RULES
from acan_train.models.model import Model
from acan_train.runs.adapting import for_domain, for_sources, for_target
from acan_train.runs.reading import Reading


def with_weights(model: Model, weights: dict[str, Tensor]) -> Model:
    model = model.changed()
    model.method.load_state_dict(weights)
    return model


def merits(model: Model, reading: Reading, evidence: dict[str, Split]) -> dict[str, float]:
    """Each rule's opinion of one snapshot. On a source's clips, it is given that source's statistics."""
    if not (rules := {name: RULES[name] for name in reading.recipe.rules}):
        return {}
    on_sources = for_sources(model, reading)
    by_domain = {own.config.domain: own for own in (*on_sources, for_target(model, on_sources, reading))}
    predictions = {}
    for name in sorted({rule.evidence for rule in rules.values()}):
        split = evidence[name]
        if split.domain not in by_domain:  # Target-only never read the source.
            training = next(source for source in reading.task.sources if source.domain == split.domain)
            by_domain[split.domain] = for_domain(model, reading, training)
        predictions[name] = predict_split(by_domain[split.domain], reading.scoring(split)).probabilities
    return {name: rule.merit(predictions[rule.evidence], evidence[rule.evidence]) for name, rule in rules.items()}
