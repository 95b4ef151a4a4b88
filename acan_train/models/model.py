"""A model, and its one constructor."""

import copy
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train import encoders, methods
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.encoders.normalisation import Levelling, normalise
from acan_train.features.adapter import Adapter, Rows
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding
from acan_train.features.store import default_root
from acan_train.methods import Method
from acan_train.models.config import ModelConfig
from acan_train.models.familiarity import Familiarity
from acan_train.models.prediction import Prediction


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
        return self._by_clip(normalised.unflatten(2, (self.method.clips, -1)).movedim(2, 0))

    def from_any_clips(self, clips: Tensor) -> Tensor:
        """The same for clips that are in no dataset. Frozen features come from the store, or go into it."""
        if self._encoding is None:
            return self.from_pixels(clips, self.config.levelling)
        return self.from_rows(self._encoding.rows(clips))

    def from_rows(self, rows: Tensor) -> Tensor:
        """What the method reads, for (B, clips of a video, width) frozen features."""
        return self._by_clip(rows.to(self.device, non_blocking=True).movedim(1, 0))

    def outputs(self, inputs: Tensor, views: int) -> Verdicts:
        """Means over each video's `views`, which follow each other in what the method reads."""
        with self.method.encoder.watched() as seen:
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

    @overload
    def predict(
        self, video: str | Path, unknown_above: float | None = ..., window: float | None = ..., fps: float | None = ...
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        video: list[str] | list[Path],
        unknown_above: float | None = ...,
        window: float | None = ...,
        fps: float | None = ...,
    ) -> list[Prediction]: ...

    def predict(
        self,
        video: str | Path | Iterable[str | Path],
        unknown_above: float | None = None,
        window: float | None = None,
        fps: float | None = None,
    ) -> Prediction | list[Prediction]:
        """What scoring would give a video, or each of a list, which is faster than one at a time.

        A long video's prediction has `windows`, by default as long as the source's clips, else of `window` seconds.
        A video whose unfamiliarity is above `unknown_above` gets the class `unknown`, and the label -1.
        `fps` is the frames a second of a folder of frames.
        """
        from acan_train.models.predicting import predict_each  # A training step needs no video library.

        if isinstance(video, str | os.PathLike):
            return self.predict([Path(video)], unknown_above, window, fps)[0]
        predictions = []
        for result in predict_each(self, list(map(Path, video)), unknown_above, window, fps=fps):
            if isinstance(result, AcanError):
                raise result
            predictions.append(result)
        return predictions

    def _by_clip(self, inputs: Tensor) -> Tensor:
        """A method that takes one clip of a video gets no dimension for them."""
        return inputs if self.method.clips > 1 else inputs.squeeze(0)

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
