"""Writing the page: one file, with its script and its clips inside."""

import base64
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import torch

from acan_data.store.dataset import Split
from acan_data.system.parallel import usable_cores
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_train.evaluation.predictions import predict_split
from acan_train.events.quiet import without_quiet
from acan_train.models.familiarity import UNFAMILIAR
from acan_train.models.reading import Reader
from acan_train.models.saving import load_model
from acan_train.review.order import labelling_order
from acan_train.review.previews import Preview, preview
from acan_train.runs.folder import RunFolder
from acan_train.runs.task import clips_for
from acan_train.runtime.global_state import default_device
from acan_train.runtime.hardware import default_workers


def write_review(run: RunFolder, data: str | None, cache: Path | None) -> Path:
    """Of the target's training clips, which are those that `--labels` takes. The dataset's own labels are not shown."""
    path, dataset, device = run.path / "review.html", run.open_dataset(data), default_device()
    run.outputs.claim([path])
    model, given = load_model(run.path, device), run.read_record().get("labels", {})
    config, whole = model.config, clips_for(model.config, dataset, model.config.domain)
    split = without_quiet(whole, given) if config.skips_stillness else whole
    probabilities, features = predict_split(
        model, split, Reader(dataset, default_workers(device), cache, config.colour)
    )
    unfamiliarity, names, previews = model.unfamiliarity(features), split.names, _previews(split)
    is_labelled = torch.tensor([entry.content in given for entry in split.entries])
    order = labelling_order(features, model.method.encoder.emphasis().cpu(), probabilities, is_labelled)
    clips = [
        {
            "id": (entry := split.entries[index]).content,
            "name": names[index],
            "recording": entry.recording,
            "start": entry.start,
            "stop": entry.stop,
            "rate": previews[index].rate,
            "predicted": config.classes[int(probabilities[index].argmax())],
            "confidence": round(float(probabilities[index].max()), 4),
            "unfamiliar": (unfamiliarity[index] or 0) > UNFAMILIAR,
        }
        for index in order
    ]
    lengths = {
        entry.recording: entry.stop for entry in sorted(whole.entries, key=lambda entry: entry.start) if entry.recording
    }
    facts = {"domain": config.domain, "classes": config.classes, "clips": clips, "given": given, "lengths": lengths}
    taught = {name for source in run.read_metrics().sources for name in dataset.classes_in(source, "train")}
    facts["established"] = [
        name for name in config.classes if name in (taught or {*config.classes} - {*given.values()})
    ]
    run.outputs.write(path, rendered(run.path.resolve().name, facts, [previews[index].mp4 for index in order]))
    return path


def rendered(title: str, facts: Mapping[str, Any], previews: Sequence[bytes]) -> str:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("acan_train.review"), autoescape=True)
    encoded = (base64.b64encode(mp4).decode() for mp4 in previews)
    return environment.get_template("review.html").render(title=title, facts=facts, previews=encoded)


def _previews(split: Split) -> list[Preview]:
    made = map_ahead(partial(preview, split), range(len(split)), usable_cores())
    return list(progress("Making previews", "clip", made, total=len(split)))
