"""The figures of one run, each with what to look for in it. Those that do not apply to its method are left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.figure import Figure

from acan_data.errors import AcanError
from acan_data.loading.clips import Clips
from acan_data.store.dataset import Dataset, Split
from acan_train.evaluation.predictions import predict_split
from acan_train.events.quiet import without_quiet
from acan_train.methods.heads import Correlation
from acan_train.models.model import Model
from acan_train.models.reading import Reader
from acan_train.reports import figures, probes
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.task import clips_for

_CLIPS_WITH_MAPS = 4
CAPTIONS = {
    "classes": ("Recall of each class", "A short bar is a class that the model often misses."),
    "mix": (
        "Predicted classes",
        "Compare the bars with what you expect. One that is far too long or too short points to errors.",
    ),
    "confusion": (
        "Confusion matrix",
        "A good model has a dark diagonal. A dark cell elsewhere shows two classes that it mixes up.",
    ),
    "tsne": (
        "The clips' features (t-SNE)",
        "Each point is a clip, and the target's are triangles. Look for one cluster for each class. "
        "The source is coloured by its labels, and the target by the predictions.",
    ),
    "activations": (
        "Where the model looks",
        "Bright areas decided the answer. They should lie on the action, not on the background.",
    ),
    "correlation": (
        "ACAN's pixel correlations",
        "The ringed pixel is most related to the bright areas. If it is on the actor, they should follow the actor.",
    ),
    "losses": (
        "Training",
        "The classification loss should fall. A domain accuracy near 0.5 means that the domains' features look alike.",
    ),
}


@dataclass(frozen=True)
class ReportOptions:
    data: str | None
    videos: int
    clip: str | None
    pixel: tuple[float, ...]


class Drawn(NamedTuple):
    name: str
    figure: Figure


def figures_of(run: RunFolder, metrics: Metrics, model: Model, options: ReportOptions) -> Iterator[Drawn]:
    dataset, scores, classes = run.open_dataset(options.data), metrics.scores, model.config.classes
    *sources, target = (_split(dataset, name, metrics, model) for name in (*metrics.sources, metrics.target))
    if scores:
        yield Drawn("classes", figures.bars_by_class(scores.class_accuracy, classes, "recall (%)"))
        yield Drawn("confusion", figures.confusion_matrix(scores.confusion, classes))
    elif metrics.outlook:
        yield Drawn("mix", figures.bars_by_class(metrics.outlook.predicted_mix, classes, "share of the clips (%)"))
    if sum(map(len, (*sources, target))) > 1:
        yield Drawn("tsne", _feature_map(model, dataset, sources, target, options.videos))
    clips, names = Clips(target, model.config.shape), [entry.name for entry in target.entries]
    maps = [probes.activation_map(model, clips, index) for index in range(min(_CLIPS_WITH_MAPS, len(target)))]
    yield Drawn("activations", figures.overlays(maps))
    if options.clip and options.clip not in names:
        raise AcanError(f"{metrics.target}/{target.name} has no clip named {options.clip!r}.")
    if module := next((module for module in model.modules() if isinstance(module, Correlation)), None):
        row = probes.correlation_map(model, module, clips, names.index(options.clip or names[0]), options.pixel)
        yield Drawn("correlation", figures.overlays([row], options.pixel))
    if rows := run.read_log():
        yield Drawn("losses", figures.loss_curves(rows))


def _feature_map(model: Model, dataset: Dataset, sources: list[Split], target: Split, count: int) -> Figure:
    """Of the first `count` videos, which are a random sample, because a split is stored shuffled."""
    features, names = {}, {}
    for split in (*(source.labelled() for source in sources), target):
        split = split.first(count)
        answers = predict_split(model, split, Reader(dataset), views=1)
        features[split.domain] = answers.features.numpy()
        predicted = [model.config.classes[label] for label in answers.probabilities.argmax(1)]
        names[split.domain] = predicted if split.domain == target.domain else [split.classes[at] for at in split.labels]
    return figures.feature_map(features, names, model.config.classes)


def _split(dataset: Dataset, domain: str, metrics: Metrics, model: Model) -> Split:
    if metrics.scores and dataset.classes_in(domain, metrics.scores.split):
        return dataset.split(domain, metrics.scores.split)
    if domain != metrics.target:
        return dataset.split(domain, "train")
    clips = clips_for(model.config, dataset, domain)
    return (without_quiet(clips) or clips) if model.config.skips_stillness else clips
