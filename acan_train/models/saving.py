"""A model's folder."""

import re
from pathlib import Path

import safetensors.torch
import torch

from acan_data.errors import AcanError
from acan_data.system import hub
from acan_train.encoders.weights import WithoutInitialising, load_strictly, read_tensors
from acan_train.models.config import FORMAT_VERSION, read_config
from acan_train.models.model import Model, build_model

FILES = WEIGHTS, CONFIG, CARD = "model.safetensors", "config.json", "README.md"


def model_files(model: Model, card: str) -> dict[str, bytes | str]:
    """The config, which marks the folder as a model, comes last."""
    tensors = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    return {WEIGHTS: safetensors.torch.save(tensors), CARD: card, CONFIG: model.config.model_dump_json(indent=2)}


def load_model(model: str | Path, device: str | torch.device = "cpu") -> Model:
    """From a run's folder, the `model` folder in it, or a Hub id (`owner/name[@revision]`)."""
    folder = locate_model(model)
    config, tensors = read_config(folder / CONFIG), read_tensors(folder / WEIGHTS)
    if config.format_version == 1:  # It had one backbone, without a number.
        tensors = {re.sub(r"^frozen\.", "frozen.0.", key): value for key, value in tensors.items()}
    with WithoutInitialising():
        loaded = build_model(config.model_copy(update={"format_version": FORMAT_VERSION}), device=device)
    loaded.method.drop_training_parts()
    load_strictly(loaded, tensors, str(folder / WEIGHTS))
    return loaded


def locate_model(model: str | Path) -> Path:
    root = hub.download(str(model), "model", list(FILES)).folder if hub.is_reference(model) else Path(model)
    for folder in (root / "model", root):
        if (folder / CONFIG).is_file():
            return folder
    raise AcanError(f"{model} is not a finished run or a model: it has no {CONFIG}.")
