"""A trained model, ready for its target domain."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from acan_data.errors import AcanError, VideoError
from acan_data.loading.views import ClipShape, read_resized, scoring_views
from acan_data.store.manifest import Colour
from acan_data.system import hub
from acan_train import encoders, methods
from acan_train.encoders import Encoder
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.encoders.normalisation import Normaliser
from acan_train.encoders.weights import load_strictly, read_tensors
from acan_train.features.adapter import Adapter, row_parts
from acan_train.methods import Method
from acan_train.plugins.options import Options

FORMAT_VERSION = 2
FILES = WEIGHTS, CONFIG, CARD = "model.safetensors", "config.json", "README.md"


class ModelConfig(Options):
    format_version: int = FORMAT_VERSION
    classes: list[str]
    method: str
    method_options: dict[str, Any]
    encoder: str
    encoder_options: dict[str, Any]
    adapter: bool = False
    """The method reads the frozen encoder through an `Adapter`."""
    frames: PositiveInt
    size: PositiveInt
    stride: PositiveInt
    test_clips: PositiveInt
    domain: str
    colour: Colour
    batchnorm_statistics: Literal["target", "training", "none"]

    @property
    def shape(self) -> ClipShape:
        return ClipShape(self.frames, self.size, self.stride)


@dataclass(frozen=True)
class Prediction:
    label: int
    class_name: str
    confidence: float
    probabilities: dict[str, float]


class Model(nn.Module):
    def __init__(self, config: ModelConfig, method: Method, frozen: Encoder | None = None) -> None:
        super().__init__()
        self.config, self.method, self.frozen = config, method, frozen
        self.normalise = Normaliser(config.colour, method.encoder.spec)
        self.eval()

    def forward(self, clips: Tensor) -> Tensor:
        """(B, 3, T, H, W) uint8 clips, or rows that the frozen encoder made of them, to (B, classes) logits."""
        is_rows = clips.dim() == 2
        return self.method.predict(
            clips.to(self.normalise.scale) if is_rows else self.method_input(self.normalise(clips))
        )

    def method_input(self, normalised: Tensor) -> Tensor:
        return normalised if self.frozen is None else torch.cat([*row_parts(self.frozen(normalised)).values()], dim=1)

    @torch.no_grad()
    def probabilities(self, views: Tensor) -> Tensor:
        """The mean softmax over one video's clips."""
        probabilities = self(views).float().softmax(1).mean(0).cpu()
        if not probabilities.isfinite().all():
            raise AcanError("The model's predictions are NaN: its training diverged. Try a lower learning rate.")
        return probabilities

    def predict(self, video: str | Path) -> Prediction:
        """The file goes the same way as a dataset's videos, so it gets the prediction that scoring would give it."""
        from acan_data.video.ingest import ingest  # Training and scoring do without PyAV.

        try:
            stored = ingest(Path(video))
            read = partial(read_resized, stored.mp4, self.config.shape.short_side)
            views = scoring_views(read, stored.frames, self.config.shape, self.config.test_clips)
        except VideoError as error:
            raise AcanError(f"{video} {error}.") from None
        classes, values = self.config.classes, self.probabilities(views).tolist()
        label = values.index(max(values))
        return Prediction(label, classes[label], values[label], dict(zip(classes, values, strict=True)))

    def files(self, card: str) -> dict[str, bytes | str]:
        """What a saved model's folder holds. The config, which marks it as a model, comes last."""
        tensors = {key: value.cpu().contiguous() for key, value in self.state_dict().items()}
        return {WEIGHTS: safetensors.torch.save(tensors), CARD: card, CONFIG: self.config.model_dump_json(indent=2)}


def load_model(model: str | Path, device: str | torch.device = "cpu") -> Model:
    """From a run's folder, the `model` folder in it, or a Hub id (`owner/name[@revision]`)."""
    folder = locate_model(model)
    config = read_config(folder / CONFIG)
    encoder = encoders.create(config.encoder, "none", **config.encoder_options)
    trained = Adapter(encoder.spec, encoder.blank_features(config.frames, config.size)) if config.adapter else encoder
    method = methods.create(config.method, trained, len(config.classes), **config.method_options)
    method.drop_training_parts()
    loaded = Model(config, method, encoder if config.adapter else None)
    load_strictly(loaded, read_tensors(folder / WEIGHTS), str(folder / WEIGHTS))
    prepare_convolutions(loaded, device)
    return loaded.to(device)


def locate_model(model: str | Path) -> Path:
    root = hub.download(str(model), "model", list(FILES)).folder if hub.is_reference(model) else Path(model)
    for folder in (root / "model", root):
        if (folder / CONFIG).is_file():
            return folder
    raise AcanError(f"{model} is not a finished run or a model: it has no {CONFIG}.")


def read_config(path: Path) -> ModelConfig:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise AcanError(f"{path} has format version {stored['format_version']}. Upgrade acan to read it.")
        if stored["format_version"] == 1 and stored["method"] == "infomax":
            stored["method_options"].pop("classifier_only", None)  # Now a key of the recipe.
    except (ValueError, KeyError, TypeError):
        raise AcanError(f"{path} is damaged, or is not the config of an ACAN model.") from None
    return ModelConfig.parse(stored, str(path))
