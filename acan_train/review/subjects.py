"""What can be reviewed: a run's target, or any videos, with a model or without one."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.nn.functional import one_hot

from acan_data.boxes import Box
from acan_data.building.build import build
from acan_data.records import Collection, Record
from acan_data.sources.listed import printable
from acan_data.store.dataset import Dataset, Split
from acan_data.system.ownership import Outputs
from acan_data.video.scaling import Scaling
from acan_train import recipes
from acan_train.evaluation.predictions import predict_split
from acan_train.events.quiet import without_quiet
from acan_train.models.building import new_model
from acan_train.models.model import Model
from acan_train.models.reading import Reader
from acan_train.models.saving import load_model
from acan_train.review.order import directions
from acan_train.review.page import Review
from acan_train.runs.folder import RunFolder
from acan_train.runs.task import Task, clips_for
from acan_train.runs.train import config_for
from acan_train.runtime.global_state import default_device, own_global_state
from acan_train.runtime.hardware import default_workers

log = logging.getLogger(__name__)

_MOST_GROUPS = 12


def review_run(run: RunFolder, data: str | None, cache: Path | None) -> Path:
    """Of the target's training clips, which are those that `--labels` takes. The dataset's own labels are not shown."""
    path, dataset = run.path / "review.html", run.open_dataset(data)
    run.outputs.claim([path])
    model, given = load_model(run.path, default_device()), run.read_record().get("labels", {})
    review = _by_model(model, dataset, clips_for(model.config, dataset, model.config.domain), given, cache)
    taught = {name for source in run.read_metrics().sources for name in dataset.classes_in(source, "train")}
    established = [name for name in review.classes if name in (taught or {*review.classes} - {*given.values()})]
    run.outputs.write(path, replace(review, established=established).page(run.path.resolve().name))
    return path


@own_global_state()
def review_videos(
    model: Path | None,
    videos: Sequence[Path],
    out: Path,
    recipe: str,
    region: Box | None,
    fps: float | None,
    cache: Path | None,
) -> Path:
    """Their events are cut as a build cuts them, so the labels fit a dataset that is built of them later."""
    (outputs := Outputs(out.parent)).claim([out])
    loaded = load_model(model, default_device()) if model else None
    domain, like = (loaded.config.domain, loaded.config.windows) if loaded else ("videos", None)
    grid, scaling = (
        like if loaded and not loaded.config.skips_stillness else None,
        loaded.config.scaling if loaded else Scaling(),
    )
    collection = Collection(
        [Record(video, printable(video.name), domain, "train", None, rate=fps) for video in videos], []
    )
    with TemporaryDirectory() as scratch:
        manifest = build(
            lambda _: collection,
            Path(scratch, "data"),
            scaling=scaling,
            windows=grid,
            region=region,
            like=like,
            allow_missing=True,
        )
        for lack in manifest.partial:
            log.warning("%s. `acan predict` says what is wrong with each.", lack)
        dataset = Dataset(Path(scratch, "data"), manifest)
        split = dataset.split(domain, "train")
        review = _by_model(loaded, dataset, split, {}, cache) if loaded else _in_groups(dataset, split, recipe, cache)
        outputs.write(out, review.page(videos[0].resolve().parent.name))
    return out


def _by_model(model: Model, dataset: Dataset, whole: Split, given: dict[str, str], cache: Path | None) -> Review:
    config = model.config
    split = without_quiet(whole, given) if config.skips_stillness else whole
    answers = predict_split(model, split, Reader(dataset, default_workers(model.device), cache, config.colour))
    lengths = {entry.recording or "": entry.stop or 0 for entry in sorted(whole.entries, key=lambda entry: entry.start)}
    emphasis, unfamiliarity = model.method.encoder.emphasis().cpu(), model.unfamiliarity(answers.features)
    return Review(
        split, config.classes, *answers, emphasis, config.classes, config.classes, unfamiliarity, given, lengths
    )


def _in_groups(dataset: Dataset, split: Split, recipe: str, cache: Path | None) -> Review:
    """Of clips that look alike to the recipe's encoders. The largest group is the first."""
    from sklearn.cluster import KMeans  # Late, because it takes a second to import.

    chosen, task = recipes.load(recipe).for_training(), Task(dataset, ["any", "other"], [], split)
    model = new_model(config_for(chosen, task, split.domain), chosen.network.backbones, default_device())
    features = predict_split(model, split, Reader(dataset, default_workers(model.device), cache)).features
    emphasis, count = model.method.encoder.emphasis().cpu(), min(math.ceil(len(split) ** 0.5), _MOST_GROUPS)
    groups = torch.tensor(
        KMeans(count, n_init=10, random_state=0).fit_predict(directions(features, emphasis).numpy())
    ).long()
    members = one_hot(groups, max(count, 2)).float()
    members = members[:, members.sum(0).argsort(descending=True, stable=True)]
    return Review(split, [f"group {number + 1}" for number in range(members.shape[1])], members, features, emphasis)
