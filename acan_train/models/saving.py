"""Saving and loading a model."""

import os
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.system.files import atomic_path, exclusive
from acan_data.system.ownership import Outputs
from acan_train import encoders
from acan_train.encoders.weights import from_the_hub, load_strictly, read_tensors
from acan_train.features.store import short_digest
from acan_train.models.building import build_model, ready_on
from acan_train.models.config import FORMAT_VERSION, Published, read_config
from acan_train.models.folder import CARD, CONFIG, EVERY_FILE, FROZEN, NOTICES, WEIGHTS, locate_model
from acan_train.models.migrations import upgraded_tensors
from acan_train.models.model import Model
from acan_train.models.notices import notices_for, with_credits

_BEFORE = "unadapted."


def save_model(model: Model, card: str, folder: Path, outputs: Outputs, shared: Path | None = None) -> None:
    """Models with one `shared` folder keep a single copy of their frozen tensors between them."""
    tensors = model.state_dict() | {_BEFORE + key: value for key, value in model.before_steps.items()}
    named = tuple(f"frozen.{number}." for number in model.config.published)
    tensors = {key: value for key, value in tensors.items() if not key.startswith(named)}
    if shared and len(named) < len(digests := model.inputs.digests):
        frozen = {key: tensors.pop(key) for key in list(tensors) if key.startswith("frozen.")}
        outputs.link(folder / FROZEN, _shared(frozen, shared / f"{short_digest(digests)}.safetensors"))
    with outputs.writing(folder / WEIGHTS) as path:
        _write_tensors(tensors, path)
    outputs.write(folder / CARD, with_credits(card, model.credits))
    if model.credits:
        outputs.write(folder / NOTICES, notices_for(model.credits))
    outputs.write(folder / CONFIG, model.config.model_dump_json(indent=2))  # Last, since it marks a model.


def save_whole(folder: Path, out: Path) -> None:
    """A copy of a saved model that holds its published weights too, and so needs no download."""
    (outputs := Outputs(out)).claim(out / name for name in EVERY_FILE)
    model = load_model(folder)
    model.config = model.config.model_copy(update={"published": {}})
    save_model(model, (folder / CARD).read_text("utf-8"), out, outputs)


def _shared(tensors: dict[str, Tensor], path: Path) -> Path:
    with exclusive(path.parent / "lock", f"Another run is still writing to {path.parent}.", patience=3600):
        if not path.exists():
            with atomic_path(path) as partial:
                _write_tensors(tensors, partial)
    return path


def _write_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Straight to the file: as bytes first, the default model takes 3 GB more and twice as long."""
    path.touch()
    mode = path.stat().st_mode  # safetensors would leave it readable by its owner alone.
    try:
        safetensors.torch.save_file({key: value.cpu().contiguous() for key, value in tensors.items()}, path)
    except safetensors.SafetensorError as error:
        if number := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from None
        raise
    path.chmod(mode)


def load_model(model: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """From a run's folder, the `model` folder in it, or a Hub id (`owner/name[@revision]`)."""
    return ready_on(device, read_model(locate_model(model)))


@torch.random.fork_rng([])  # New layers draw random weights before they get the stored ones.
def read_model(folder: Path, **changes: Any) -> Model:
    """The model in `folder`, with these keys of its config replaced."""
    config, tensors = read_config(folder / CONFIG), read_tensors(folder / WEIGHTS)
    if (folder / FROZEN).exists():
        tensors = read_tensors(folder / FROZEN) | tensors
    tensors = upgraded_tensors(tensors, config.format_version, config.method)
    networks = [encoders.blank(backbone.encoder, **backbone.encoder_options) for backbone in config.backbones]
    loaded = build_model(config.model_copy(update={"format_version": FORMAT_VERSION} | changes), networks)
    loaded.method.drop_training_parts()
    loaded.before_steps = {key[len(_BEFORE) :]: tensors.pop(key) for key in list(tensors) if key.startswith(_BEFORE)}
    for key, buffer in loaded.state_dict(keep_vars=True).items():
        if not buffer.numel():  # The data decides the size of a buffer that starts empty. Earlier formats may lack it.
            buffer.resize_(tensors.setdefault(key, buffer).shape)
    for number, published in config.published.items():
        if number >= len(networks) or published.repo_id != networks[number].repo_id:
            raise AcanError(
                f"{folder / CONFIG} names the weights {published.repo_id}, which none of its encoders takes."
            )
        fetched = networks[number].own_tensors(read_tensors(_fetched(published, folder)))
        tensors |= {f"frozen.{number}.{key}": value for key, value in fetched.items()}
    load_strictly(loaded, tensors, str(folder / WEIGHTS))
    for number, published in config.published.items():
        if published.sha256 not in loaded.inputs.digests[number : number + 1]:
            raise AcanError(
                f"The downloaded weights of {published.repo_id} are not those that {folder} was trained with. "
                f"They may be damaged: remove them with `hf cache rm model/{published.repo_id}`, and try again."
            )
    return loaded


def _fetched(published: Published, folder: Path) -> Path:
    try:
        return from_the_hub(published.repo_id, published.revision)
    except AcanError as error:
        raise AcanError(
            f"The model {folder} needs the published weights of {published.repo_id}, and they cannot be downloaded. "
            f"For a machine without the Hub, make a copy with `acan export --format safetensors`. ({error.__context__})"
        ) from None
