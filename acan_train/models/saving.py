"""Saving and loading a model."""

import re
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch

from acan_data.system.files import exclusive, write_atomically
from acan_train.encoders.weights import WithoutInitialising, load_strictly, read_tensors
from acan_train.features.store import short_digest
from acan_train.models.config import FORMAT_VERSION, read_config
from acan_train.models.folder import CARD, CONFIG, FROZEN, WEIGHTS, locate_model
from acan_train.models.model import Model, build_model


def model_files(model: Model, card: str, frozen_apart: bool = False) -> dict[str, bytes | str]:
    """The config, which marks the folder as a model, comes last."""
    weights = _serialised(model, lambda key: not (frozen_apart and key.startswith("frozen.")))
    return {WEIGHTS: weights, CARD: card, CONFIG: model.config.model_dump_json(indent=2)}


def share_frozen(model: Model, folder: Path) -> Path:
    """The one file in `folder` with this model's frozen tensors."""
    path = folder / f"{short_digest(model.frozen and model.frozen.digests)}.safetensors"
    with exclusive(folder / "lock", f"Another run is still writing to {folder}.", patience=3600):
        if not path.exists():
            write_atomically(path, _serialised(model, lambda key: key.startswith("frozen.")))
    return path


def _serialised(model: Model, keep: Callable[[str], bool]) -> bytes:
    tensors = {key: value.cpu().contiguous() for key, value in model.state_dict().items() if keep(key)}
    return safetensors.torch.save(tensors)


def load_model(model: str | Path, device: str | torch.device = "cpu") -> Model:
    """From a run's folder, the `model` folder in it, or a Hub id (`owner/name[@revision]`)."""
    folder = locate_model(model)
    config, tensors = read_config(folder / CONFIG), read_tensors(folder / WEIGHTS)
    if (folder / FROZEN).exists():
        tensors = read_tensors(folder / FROZEN) | tensors
    if config.format_version == 1:  # It had one backbone, without a number.
        tensors = {re.sub(r"^frozen\.", "frozen.0.", key): value for key, value in tensors.items()}
    with WithoutInitialising():
        loaded = build_model(config.model_copy(update={"format_version": FORMAT_VERSION}), device=device)
    loaded.method.drop_training_parts()
    load_strictly(loaded, tensors, str(folder / WEIGHTS))
    return loaded
