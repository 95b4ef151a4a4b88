"""`train`, `adapt` and `evaluate`: what the commands of those names do. Each of their flags is a keyword."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, overload

from acan_data.errors import AcanError, as_acan_errors
from acan_data.sources.columns import Headings
from acan_data.store.dataset import Dataset, open_dataset
from acan_data.system.files import checksum
from acan_data.system.values import as_plain
from acan_train import recipes
from acan_train.adaptation.mix import parse_mix
from acan_train.evaluation.predictions import not_trained_on, predict_split
from acan_train.evaluation.recordings import score_recordings
from acan_train.evaluation.scores import Evaluation, score
from acan_train.events.scoring import EventScores
from acan_train.models import sharing
from acan_train.models.folder import EVERY_FILE, WEIGHTS, locate_model
from acan_train.models.inputs import Reader
from acan_train.models.model import Model
from acan_train.models.predicting import Query
from acan_train.models.saving import load_model
from acan_train.recipes.completion import check, check_tap, complete, with_steps
from acan_train.recipes.usage import refuse_unread, unread_keys
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.origins import new_model, saved_model
from acan_train.runs.run import Runtime, run
from acan_train.runs.task import Labels, Task
from acan_train.runtime import processes
from acan_train.runtime.global_state import default_device, own_global_state
from acan_train.runtime.hardware import default_workers

log = logging.getLogger(__name__)

Data = str | Path | Dataset
Place = str | Path
Columns = Mapping[str, str] | Sequence[str] | None


@dataclass(frozen=True)
class Run:
    """A finished run. Printing it gives its result in words."""

    path: Path
    metrics: Metrics
    revision: str | None = None
    """Of the model on the Hub, if it was pushed."""

    @cached_property
    def model(self) -> Model:
        return load_model(self.path, default_device())

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.metrics.describe()


@as_acan_errors()
@own_global_state()
def train(
    data: Data,
    source: str | Sequence[str],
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
    push_to_hub: str | None = None,
    public: bool = False,
    shared_weights: Place | None = None,
    **settings: Any,
) -> Run:
    """Learn from the labelled `source` domains, and adapt to the unlabelled `target`.

    Any other keyword sets that key of the recipe, such as `method="acan"`, `max_steps=60` or `adapt=[]`.
    `set` takes keys as `--set` does. The same call resumes a run that was cut short.
    """
    chosen, folder = _overrides(settings), RunFolder(Path(out))
    start = str(recipe) if recipe else recipes.starting_point(chosen.get("encoder"), chosen.get("method"))
    given = recipes.given_keys(start, chosen)
    whole = complete(recipes.load(start, chosen), given)
    check(whole)
    refuse_unread(given, unread_keys(whole))
    if not folder.has_work:  # Stored work keeps its features.
        check_tap(whole)
    task = Task.between(
        open_dataset(data), [source] if isinstance(source, str) else list(source), target, _labels(labels, column)
    )
    if push_to_hub:
        sharing.destination(push_to_hub, public).check(EVERY_FILE)
    runtime = replace(
        Runtime.of(workers, checkpoint_every, cache, log_with),
        shared_weights=Path(shared_weights) if shared_weights else None,
    )
    metrics = run(whole, task, new_model(whole, task), folder, runtime)
    is_pushed = push_to_hub and processes.rank() == 0
    return Run(folder.path, metrics, sharing.push(folder.path, str(push_to_hub), public=public) if is_pushed else None)


@as_acan_errors()
@own_global_state()
def adapt(
    model: Model | Run | Place,
    data: Data,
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
    model = model if isinstance(model, Model) else locate_model(model)
    saved, dataset, chosen = _opened(model), open_dataset(data), _overrides(settings)
    task, start = Task.source_free(dataset, saved.config, target, _labels(labels, column)), str(recipe or "adapt")
    given, asked = recipes.given_keys(start, chosen), recipes.load(start, chosen)
    inherited = {} if "test_clips" in asked.model_fields_set else {"test_clips": saved.config.test_clips}
    whole = with_steps(asked.model_copy(update=inherited | {"weights": "pretrained"}), saved.config.method, given)
    refuse_unread(given, unread_keys(whole, saved.config, bool(labels)))
    weights = saved.checksum() if isinstance(model, Model) else checksum(model / WEIGHTS)
    runtime = Runtime.of(workers, checkpoint_every, cache, log_with)
    metrics = run(whole, task, saved_model(whole, task, saved, weights), RunFolder(Path(out)), runtime)
    return Run(Path(out), metrics)


@overload
def evaluate(model: Model | Run | Place, data: Data, domain: str, split: str = ..., **flags: Any) -> Evaluation: ...


@overload
def evaluate(model: Model | Run | Place, *, segments: Place, **flags: Any) -> EventScores: ...


@as_acan_errors()  # type: ignore[misc]
def evaluate(
    model: Model | Run | Place,
    data: Data | None = None,
    domain: str | None = None,
    split: str = "test",
    *,
    segments: Place | None = None,
    column: Columns = None,
    root: Place | Sequence[Place] | None = None,
    fps: float | None = None,
    min_confidence: float = 0,
    workers: int | None = None,
    cache: Place | None = None,
) -> Evaluation | EventScores:
    """Score a model, as it is: on a labelled split, or on the recordings whose events the table `segments` lists."""
    if segments and not (data or domain):
        loaded = _opened(model).changed()
        loaded.cache = Path(cache or loaded.cache)
        roots = [Path(each) for each in ([root] if isinstance(root, str | Path) else root or ())]
        query = Query(fps=fps, min_confidence=min_confidence, workers=workers)
        return score_recordings(loaded, Path(segments), Headings.parse(column), roots, query)
    if segments or not (data and domain) or min_confidence or column or root or fps:
        raise AcanError(
            "Give either --data and --domain, or --segments. "
            "Only --segments takes --min-confidence, --column, --root and --fps."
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


def _labels(table: Place | None, column: Columns) -> Labels | None:
    if column and not table:
        raise AcanError("--column names the headings of the table that --labels gives, and there is none.")
    return (Path(table), Headings.parse(column)) if table else None


def _opened(model: Model | Run | Place) -> Model:
    return model if isinstance(model, Model) else load_model(model, default_device())


def _overrides(settings: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: as_plain(value) for key, value in settings.items() if value is not None}
    assignments = keys.pop("set", ())
    if isinstance(keys.get("target_mix"), str):
        keys["target_mix"] = parse_mix(keys["target_mix"])
    if isinstance(keys.get("weights"), Path):
        keys["weights"] = str(keys["weights"])
    return recipes.combine(keys, recipes.parse_assignments(assignments))
