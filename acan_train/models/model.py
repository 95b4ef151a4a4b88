"""A model, and its one constructor."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError, VideoError
from acan_data.loading.views import read_resized, scoring_views
from acan_data.store.manifest import UNLABELLED
from acan_train import encoders, methods
from acan_train.encoders import Features
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.encoders.normalisation import Levelling, normalise
from acan_train.features.adapter import Adapter, Rows
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding
from acan_train.features.store import default_root
from acan_train.methods import Method
from acan_train.models.config import ModelConfig
from acan_train.models.familiarity import Familiarity


@dataclass(frozen=True)
class Prediction:
    label: int
    class_name: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliarity: float | None = None
    """How unlike the source the video is. One in twenty of the source's own pass 1. Models of format 1 have none."""


class Verdicts(NamedTuple):
    """A row for each video."""

    probabilities: Tensor
    features: Tensor
    """The pooled features that the method read."""


class Model(nn.Module):
    """A method, with all that comes between a video and it."""

    def __init__(self, config: ModelConfig, method: Method, frozen: Backbones | None) -> None:
        super().__init__()
        self.config, self.method, self.frozen = config, method, frozen
        width = method.encoder.spec.pooled_width
        self.familiarity = Familiarity(len(config.classes), width) if config.knows_source else None
        self.cache = default_root()
        """Where frozen features are stored."""
        self.eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def changed(self, **config: Any) -> "Model":
        """A model with a copy of this one's method, which may then be altered. Frozen backbones are shared."""
        model = Model(self.config.model_copy(update=config), copy.deepcopy(self.method), self.frozen)
        model.cache, model.familiarity = self.cache, copy.deepcopy(self.familiarity)
        return model

    def forward(self, clips: Tensor) -> Tensor:
        """(B, 3, T, H, W) uint8 clips to (B, classes) logits."""
        return self._logits(self.from_pixels(clips, self.config.levelling))

    def from_pixels(self, clips: Tensor, levelling: Levelling) -> Tensor:
        """What the method reads, for uint8 clips."""
        if self.frozen is not None:
            return self.from_rows(self.frozen(clips, levelling, self.method.needs_tap))
        normalised = normalise(clips.to(self.device, non_blocking=True), levelling, self.method.encoder.spec)
        return normalised.unflatten(2, (self.method.clips, -1)).movedim(2, 0).squeeze(0)

    def from_rows(self, rows: Tensor) -> Tensor:
        """What the method reads, for (B, clips of a video, width) frozen features."""
        return rows.to(self.device, non_blocking=True).movedim(1, 0).squeeze(0)

    def outputs(self, inputs: Tensor, views: int) -> Verdicts:
        """Means over each video's `views`, which follow each other in what the method reads."""
        seen: list[Features] = []
        with self.method.encoder.register_forward_hook(lambda _, __, features: seen.append(features)):
            probabilities = self._logits(inputs).float().softmax(1)
        pooled = (seen[0] if seen else self.method.encoder(inputs)).pooled.float()
        pooled = pooled.reshape(-1, probabilities.shape[0], pooled.shape[1]).mean(0)
        return Verdicts(*(rows.unflatten(0, (-1, views)).mean(1) for rows in (probabilities, pooled)))

    @torch.no_grad()
    def verdict(self, views: Tensor, count: int) -> Verdicts:
        """On the host, and checked."""
        verdicts = Verdicts(*(rows.cpu() for rows in self.outputs(views, count)))
        if not verdicts.probabilities.isfinite().all():
            raise AcanError("The model's predictions are NaN: its training diverged. Try a lower learning rate.")
        return verdicts

    def unfamiliarity(self, features: Tensor) -> list[float | None]:
        if self.familiarity is None:
            return [None] * len(features)
        return self.familiarity(features.to(self.device)).tolist()

    def predict(self, video: str | Path, unknown_above: float | None = None) -> Prediction:
        """The file goes the same way as a dataset's videos, so it gets the prediction that scoring would give it.

        A video whose unfamiliarity is above `unknown_above` gets the class `unknown`, and the label -1.
        """
        from acan_data.video.ingest import ingest  # Training and scoring do without PyAV.

        if unknown_above is not None:
            self.require_familiarity()
        try:
            stored = ingest(Path(video))
            read = partial(read_resized, stored.mp4, self.config.shape.short_side)
            views = scoring_views(read, stored.frames, self.config.shape, self.config.test_clips)
        except VideoError as error:
            raise AcanError(f"{video} {error}.") from None
        levelling, encoding = self.config.levelling, self._encoding
        inputs = self.from_rows(encoding.rows(views)) if encoding else self.from_pixels(views, levelling)
        verdict = self.verdict(inputs, len(views))
        classes, values = self.config.classes, verdict.probabilities[0].tolist()
        label, (unfamiliarity,) = values.index(max(values)), self.unfamiliarity(verdict.features)
        is_unknown = unknown_above is not None and (unfamiliarity or 0) > unknown_above
        answer = (UNLABELLED, "unknown") if is_unknown else (label, classes[label])
        return Prediction(*answer, values[label], dict(zip(classes, values, strict=True)), unfamiliarity)

    def require_familiarity(self) -> None:
        if self.familiarity is None:
            raise AcanError("This model is of an earlier release, and cannot tell unfamiliar videos. Train it again.")

    def _logits(self, inputs: Tensor) -> Tensor:
        logits = self.method.predict(inputs)
        return logits + logits.new_tensor(self.config.class_bias) if self.config.class_bias else logits

    @cached_property
    def _encoding(self) -> Encoding | None:
        return (
            None
            if self.frozen is None
            else Encoding(self.frozen, self.config.levelling, self.method.needs_tap, self.cache)
        )


def build_model(config: ModelConfig, weights: Sequence[str] = (), device: str | torch.device = "cpu") -> Model:
    """With fresh heads. `weights` are each backbone's, as `encoders.create` takes them; by default, random ones."""
    backbones, kind = config.backbones, methods.registry.load(config.method)
    networks = [
        encoders.create(backbone.encoder, start, **backbone.encoder_options)
        for backbone, start in zip(backbones, weights or ["none"] * len(backbones), strict=True)
    ]
    frozen = Backbones(networks, backbones, config.exact) if config.frozen else None
    encoder = networks[0] if frozen is None else Rows(frozen) if kind.fits_tables() else Adapter(frozen)
    model = Model(config, methods.create(config.method, encoder, len(config.classes), **config.method_options), frozen)
    prepare_convolutions(model, device)
    return model.to(device)
