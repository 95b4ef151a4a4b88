"""Where a model's files are. It does without torch, so that a wrong name is told at once."""

from os import PathLike
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.system import hub

FILES = WEIGHTS, CONFIG, CARD = "model.safetensors", "config.json", "README.md"
FROZEN = "frozen.safetensors"
"""The frozen backbones' tensors, where a model keeps them apart from the others."""
NOTICES = "NOTICE.md"
"""The licence notices of other people's weights, if the model has any."""
EVERY_FILE = *FILES, FROZEN, NOTICES


def locate_model(model: str | PathLike[str]) -> Path:
    root = hub.download(str(model), "model", [*EVERY_FILE]).folder if hub.is_reference(model) else Path(model)
    for folder in (root / "model", root):
        if (folder / CONFIG).is_file():
            return folder
    raise AcanError(f"{model} is not a finished run or a model: it has no {CONFIG}.")
