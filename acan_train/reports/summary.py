"""What a report opens with: what was trained, whether there is reason to doubt it, and what to do next."""

from typing import NamedTuple

from acan_train.models.config import ModelConfig
from acan_train.runs.metrics import Metrics

_WEAK_RECALL, _WIDE_INTERVAL, _MANY_UNFAMILIAR = 50, 20, 0.25


class Summary(NamedTuple):
    trained: list[str]
    result: list[str]
    doubts: list[str]
    next_step: str


def summary_of(metrics: Metrics, config: ModelConfig, code_changes: list[str]) -> Summary:
    origin = (
        f"It learned from the labels of {' and '.join(metrics.sources)}"
        if metrics.sources
        else "It is a saved model"
        if metrics.source_free
        else "It learned from a few labels of the target"
    )
    steps = "" if metrics.adapt is None else f", and its adaptation steps were: {', '.join(metrics.adapt) or 'none'}"
    trained = [
        f"A classifier of {len(config.classes)} classes for the domain {metrics.target}.",
        f"Its method is {metrics.method}, on {' and '.join(backbone.encoder for backbone in config.backbones)}.",
        f"{origin}{steps}.",
        *[f"It also learned from {metrics.labels_used} labels of the target."] * bool(metrics.labels_used),
    ]
    result = [f"{metrics.heading()}: {metrics.result()}."]
    doubts = [*metrics.warnings(), *_doubts(metrics)]
    if code_changes:
        doubts.append(f"Not current: its code has changed since it was trained ({'; '.join(code_changes)}).")
    if outlook := metrics.outlook:
        return Summary(trained, [*result, *outlook.facts(), outlook.verdict_in_words()], doubts, outlook.next_step())
    use = "Classify new videos with `acan predict`."
    improve = "To improve it, label about twenty clips with `acan review`, and train again with --labels."
    return Summary(trained, result, doubts, f"{improve} {use}" if doubts else use)


def _doubts(metrics: Metrics) -> list[str]:
    doubts = []
    if metrics.selection == "oracle":
        doubts.append("The model was chosen by the same labels that score it, so the score is too high.")
    if not (scores := metrics.scores):
        doubts.append("There is no score, so nobody has yet checked its answers.")
    else:
        low, high = scores.top1_interval
        if low <= 100 / len(scores.confusion):
            doubts.append(
                f"The score is not clearly better than guessing, which gets {100 / len(scores.confusion):.0f}%."
            )
        elif high - low > _WIDE_INTERVAL:
            doubts.append(
                f"With only {scores.videos} videos, the true score may be anywhere from {low:.0f}% to {high:.0f}%."
            )
        if weak := [name for name, recall in scores.class_accuracy.items() if recall < _WEAK_RECALL]:
            doubts.append(f"It misses most videos of these classes: {', '.join(weak)}.")
    if (outlook := metrics.outlook) and outlook.verdict == "poor":
        doubts.append("Its confidence is low, or adaptation changed many of its answers.")
    if outlook and (outlook.unfamiliar or 0) > _MANY_UNFAMILIAR * outlook.videos:
        doubts.append("Many clips look unlike the source. They may show actions that the model does not know.")
    return doubts
