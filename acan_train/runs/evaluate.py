"""`acan eval`: scoring a model as it is."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, overload

from torch import nn

from acan_data.errors import AcanError, as_acan_errors
from acan_data.loading.clips import Clips
from acan_data.loading.views import ClipShape, Stride
from acan_data.sources.columns import Headings
from acan_data.store.dataset import Dataset, open_dataset
from acan_train.evaluation.networks import device_of, probabilities_of
from acan_train.evaluation.predictions import not_trained_on, predict_split
from acan_train.evaluation.recordings import score_recordings
from acan_train.evaluation.scores import Evaluation, score
from acan_train.events.scoring import EventScores
from acan_train.models.model import Model
from acan_train.models.query import Query
from acan_train.models.reading import Reader
from acan_train.models.saving import load_model
from acan_train.runs.labels import Columns
from acan_train.runs.result import Run
from acan_train.runs.runtime import Place
from acan_train.runtime.global_state import default_device
from acan_train.runtime.hardware import default_workers

log = logging.getLogger(__name__)


@overload
def evaluate(
    model: nn.Module | Run | Place, data: Place | Dataset, domain: str, split: str = ..., **flags: Any
) -> Evaluation: ...


@overload
def evaluate(model: Model | Run | Place, *, segments: Place, **flags: Any) -> EventScores: ...


@as_acan_errors()
def evaluate(
    model: nn.Module | Run | Place,
    data: Place | Dataset | None = None,
    domain: str | None = None,
    split: str = "test",
    *,
    segments: Place | None = None,
    column: Columns = None,
    root: Place | Sequence[Place] | None = None,
    fps: float | None = None,
    min_confidence: float = 0,
    region: str | Sequence[int] | None = None,
    workers: int | None = None,
    cache: Place | None = None,
    **of_a_network: Any,
) -> Evaluation | EventScores:
    """Score a model, as it is: on a labelled split, or on the recordings whose events the table `segments` lists.

    `model` may also be any module that maps (B, 3, T, H, W) uint8 clips to logits. Then give its `frames` and `size`,
    and perhaps `stride`, `test_clips` and `classes`.
    """
    if isinstance(model, nn.Module) and not isinstance(model, Model):
        if segments or not (data and domain):
            raise AcanError("A network of your own is scored on a dataset. Give the data and the domain.")
        return _evaluate_network(model, open_dataset(data), domain, split, workers, **of_a_network)
    if of_a_network:
        raise AcanError(f"`{min(of_a_network)}` is only for a network of your own. An acan model knows its settings.")
    if segments and not (data or domain):
        loaded = _opened(model).changed()
        loaded.inputs.cache = Path(cache or loaded.inputs.cache)
        roots = [Path(each) for each in ([root] if isinstance(root, str | Path) else root or ())]
        query = Query(fps=fps, min_confidence=min_confidence, region=region, workers=workers)
        return score_recordings(loaded, Path(segments), Headings.parse(column), roots, query)
    if segments or not (data and domain) or min_confidence or column or root or fps or region:
        raise AcanError(
            "Give either --data and --domain, or --segments. "
            "Only --segments takes --min-confidence, --region, --column, --root and --fps."
        )
    loaded, dataset = _opened(model), open_dataset(data)
    config, workers = loaded.config, default_workers(loaded.device) if workers is None else workers
    labelled = not_trained_on(dataset.for_scoring(domain, split, config.classes), config.labelled_clips)
    if domain != config.domain:
        log.warning("Note: the model was adapted to %r, not to %r.", config.domain, domain)
    reader = Reader(dataset, workers, Path(cache) if cache else None, config.colour)
    scores = score(predict_split(loaded, labelled, reader).probabilities, labelled)
    return Evaluation(
        **dict(scores), classes=config.classes, partial=dataset.manifest.partial, labels_used=len(config.labelled_clips)
    )


def _evaluate_network(
    network: nn.Module,
    dataset: Dataset,
    domain: str,
    split: str,
    workers: int | None,
    *,
    frames: int = 16,
    size: int = 224,
    stride: Stride = 2,
    test_clips: int = 5,
    classes: Sequence[str] | None = None,
) -> Evaluation:
    labelled = dataset.for_scoring(domain, split, dataset.manifest.classes if classes is None else list(classes))
    workers = default_workers(device_of(network)) if workers is None else workers
    probabilities = probabilities_of(network, Clips(labelled, ClipShape(frames, size, stride)), test_clips, workers)
    scores = dict(score(probabilities, labelled))
    return Evaluation(**scores, classes=labelled.classes, partial=dataset.manifest.partial, labels_used=0)


def _opened(model: Model | Run | Place) -> Model:
    return model if isinstance(model, Model) else load_model(model, default_device())
