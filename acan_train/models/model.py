"""A model: a method, with all that comes between a video and it."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np
import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.views import stacked
from acan_data.store.dataset import Split
from acan_train.encoders import Encoder, Features
from acan_train.encoders.credits import Credit
from acan_train.encoders.normalisation import Levelling, normalise
from acan_train.encoders.weights import digest
from acan_train.events.prediction import Prediction
from acan_train.features.store import default_root
from acan_train.methods import BaseMethod
from acan_train.models.config import ModelConfig
from acan_train.models.familiarity import Familiarity
from acan_train.models.inputs import Answers, Inputs, Reader
from acan_train.runtime import processes
from acan_train.runtime.global_state import exact_convolutions
from acan_train.runtime.passes import clips_a_pass
from acan_train.runtime.precision import autocast


class Model(nn.Module):
    """Its method reads pixels. `FrozenModel` overrides what differs for stored features."""

    affordable_clips = 256
    """The most clips of a split that are read for an estimate."""

    def __init__(self, config: ModelConfig, method: BaseMethod) -> None:
        super().__init__()
        self.config, self.method = config, method
        width = method.encoder.spec.pooled_width
        self.familiarity = Familiarity(len(config.classes), width) if config.knows_source else None
        self.before_steps: dict[str, Tensor] = {}
        """The earlier value of each tensor that the adaptation steps changed."""
        self.cache = default_root()
        """Where frozen features are stored."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def networks(self) -> list[Encoder]:
        return [self.method.encoder]

    @property
    def credits(self) -> list[Credit]:
        """For the published weights that it started from."""
        numbers = range(len(self.networks)) if self.config.pretrained is None else self.config.pretrained
        return list(dict.fromkeys(filter(None, (self.networks[number].credit for number in numbers))))

    @property
    def team(self) -> processes.Team:
        """The processes that share each of its training batches."""
        return processes.everyone()

    @property
    def views_a_pass(self) -> int:
        """A worker decodes each whole batch, so they stay small enough for all workers to get one."""
        return min(clips_a_pass(self.device), 32)

    @property
    def new_clips_a_pass(self) -> int:
        """How many to give `from_any_clips` at once."""
        return self.views_a_pass

    def shared_with_copies(self) -> list[object]:
        """The parts that never change."""
        return []

    def changed(self, **config: Any) -> Self:
        """A copy that may be altered, with these keys of its config replaced."""
        model = copy.deepcopy(self, {id(part): part for part in self.shared_with_copies()})
        model.config = self.config.model_copy(update=config)
        return model

    def unadapted(self) -> Self:
        """The model as it was before its adaptation steps."""
        model = self.changed(class_bias=(), batchnorm_statistics="training")
        model.load_state_dict(self.before_steps, strict=False)
        model.before_steps = {}
        return model

    def prepare_to_train(self, frozen_stages: int | Literal["all"]) -> None:
        self.method.encoder.freeze(frozen_stages)
        self.method.encoder.blank_features(self.config.frames, self.config.size)  # Refuses a shape it cannot take.

    def with_classes(self, classes: list[str]) -> Self:
        """A copy that has room for further classes, which follow its own."""
        model = self.changed(classes=classes)
        if added := classes[len(self.config.classes) :]:
            model.method.add_classes(added)
            if model.familiarity:
                model.familiarity.add_classes(len(added))
        return model

    def own_tensors(self) -> dict[str, Tensor]:
        """All but those of frozen backbones."""
        return {key: value for key, value in self.state_dict().items() if not key.startswith("frozen.")}

    def checksum(self) -> str:
        """Of its weights."""
        return digest(self)

    def forward(self, clips: Tensor) -> Tensor:
        """(B, 3, T, H, W) uint8 clips to (B, classes) logits."""
        return self.logits_and_features(self.from_pixels(clips, self.config.levelling))[0]

    def from_pixels(self, clips: Tensor, levelling: Levelling) -> Tensor:
        """What the method reads, for uint8 clips."""
        normalised = normalise(clips.to(self.device, non_blocking=True), levelling, self.method.encoder.spec)
        return self._by_clip(normalised.unflatten(2, (self.method.clips, -1)).movedim(2, 0))

    def from_any_clips(self, clips: Sequence[Tensor]) -> Tensor:
        """The same for clips that are in no dataset. Any thread may call it."""
        return self.from_pixels(stacked(clips), self.config.levelling)

    def training_inputs(self, split: Split, reader: Reader) -> Inputs:
        clips = Clips(split, self.config.shape, reader.flip)
        if reader.cache:
            frames = FrameCache.filled(reader.cache, reader.dataset.manifest.checksum, clips.shape.short_side, [split])
            clips = replace(clips, cache=frames)
        levelling = self.config.levelling_for(reader.colour_of(split))
        return Inputs(clips, partial(self.from_pixels, levelling=levelling), reader.workers)

    def scoring_inputs(self, split: Split, reader: Reader, views: int) -> Inputs:
        return self.training_inputs(split, reader)

    def outputs(self, inputs: Tensor, views: int) -> Answers:
        """Means over each video's `views`, which follow each other in what the method reads."""
        logits, encoded = self.logits_and_features(inputs)
        probabilities, pooled = logits.float().softmax(1), self.method.by_video(encoded).float().mean(1)
        return Answers(*(rows.unflatten(0, (-1, views)).mean(1) for rows in (probabilities, pooled)))

    @torch.no_grad()
    def answers(self, inputs: Tensor, views: int) -> Answers:
        """The same on the host, and checked."""
        with autocast(self.device, torch.float32):
            answers = Answers(*(rows.cpu() for rows in self.outputs(inputs, views)))
        if not answers.probabilities.isfinite().all():
            raise AcanError("The model's predictions are NaN: its training diverged. Try a lower learning rate.")
        return answers

    def unfamiliarity(self, features: Tensor) -> list[float | None]:
        if self.familiarity is None:
            return [None] * len(features)
        with autocast(self.device, torch.float32):
            return self.familiarity(features.to(self.device)).tolist()

    @overload
    def predict(self, video: str | Path | np.ndarray, *flags: Any, **named: Any) -> Prediction: ...

    @overload
    def predict(self, video: list[str] | list[Path], *flags: Any, **named: Any) -> list[Prediction]: ...

    def predict(
        self,
        video: Any,
        unknown_above: float | None = None,
        window: float | None = None,
        fps: float | None = None,
        min_confidence: float = 0,
        start_time: datetime | str | None = None,
    ) -> Prediction | list[Prediction]:
        """Classify a video file, a list of files, or one video's (T, H, W, 3) uint8 RGB frames at the rate `fps`.

        A long video's prediction holds its events as `windows`. The other arguments are those of `acan predict`.
        """
        from acan_train.models import predicting  # A training step needs no video library.

        sources, is_one = predicting.sources_of(video, fps)
        query = predicting.Query(unknown_above, window, fps, min_confidence, start_time)
        predictions = list(predicting.predict_each(self, sources, query))
        return predictions[0] if is_one else predictions

    def watch(self, frames: Iterable[Any], fps: float, **flags: Any) -> Iterator[Prediction]:
        """Each event in a stream of (H, W, 3) uint8 RGB frames, as soon as it ends. `flags` are those of `predict`."""
        from acan_train.models import predicting

        source, query = predicting.frames_at(fps, frames), predicting.Query(**flags)
        for _, result in predicting.results(self, [source], query, as_recordings=True):
            if isinstance(result, AcanError):
                raise result
            if isinstance(result, Prediction):
                yield result

    def embed(self, video: Any, fps: float | None = None) -> np.ndarray:
        """The features that the classifier reads: (width,) for one video, and (videos, width) for a list of files."""
        from acan_train.models import predicting

        sources, is_one = predicting.sources_of(video, fps)
        rows = np.array([row.numpy() for row in predicting.embed_each(self, sources, predicting.Query(fps=fps))])
        return rows[0] if is_one else rows

    def _by_clip(self, inputs: Tensor) -> Tensor:
        """A method that takes one clip of a video gets no dimension for them."""
        return inputs if self.method.clips > 1 else inputs.squeeze(0)

    def logits_and_features(self, inputs: Tensor) -> tuple[Tensor, Features]:
        with exact_convolutions(self.device):
            logits, encoded = self.method.logits_and_features(inputs)
        return logits + logits.new_tensor(self.config.class_bias) if self.config.class_bias else logits, encoded

    def logits_and_tap(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """For uint8 clips. The tap is that of the network which reads the pixels."""
        logits, encoded = self.logits_and_features(self.from_pixels(clips, self.config.levelling))
        return logits, encoded.tap
