"""A model: its inputs, the method that classifies them, and the config that describes both."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np
import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train.encoders import Features
from acan_train.encoders.credits import Credit
from acan_train.events.prediction import Prediction
from acan_train.methods import BaseMethod
from acan_train.models.config import ModelConfig
from acan_train.models.familiarity import Familiarity
from acan_train.models.inputs import Pixels, StoredFeatures
from acan_train.runtime.global_state import exact_convolutions
from acan_train.runtime.precision import autocast


class Answers(NamedTuple):
    """What a model gives for some videos: a row for each."""

    probabilities: Tensor
    features: Tensor
    """The pooled features that the method read."""


class Model(nn.Module):
    """Classifies videos. `load_model` and `train` give one, and any number of threads may share it."""

    def __init__(self, config: ModelConfig, inputs: Pixels | StoredFeatures, method: BaseMethod) -> None:
        super().__init__()
        self.config, self.inputs, self.method = config, inputs, method
        width = method.encoder.spec.pooled_width
        self.familiarity = Familiarity(len(config.classes), width) if config.knows_source else None
        self.frozen = inputs.frozen  # As a child module, they move to a device and are saved with the model.
        self.before_steps: dict[str, Tensor] = {}
        """The earlier value of each tensor that the adaptation steps changed."""

    @property
    def device(self) -> torch.device:
        return self.inputs.device

    @property
    def credits(self) -> list[Credit]:
        """Whom to credit for the published weights that it started from."""
        networks = self.inputs.networks
        numbers = range(len(networks)) if self.config.pretrained is None else self.config.pretrained
        return list(dict.fromkeys(filter(None, (networks[number].credit for number in numbers))))

    def changed(self, **config: Any) -> Self:
        """A copy that may be altered, with these keys of its config replaced. It shares any frozen encoders."""
        model = copy.deepcopy(self, {id(part): part for part in (self.frozen, *(self.frozen or ()))})
        model.config = self.config.model_copy(update=config)
        return model

    def unadapted(self) -> Self:
        """The model as it was before its adaptation steps."""
        model = self.changed(class_bias=(), batchnorm_statistics="training")
        model.load_state_dict(self.before_steps, strict=False)
        model.before_steps = {}
        return model

    def own_tensors(self) -> dict[str, Tensor]:
        """Its state, without the tensors of frozen encoders."""
        return {key: value for key, value in self.state_dict().items() if not key.startswith("frozen.")}

    def forward(self, clips: Tensor) -> Tensor:
        """(B, 3, T, H, W) uint8 clips to (B, classes) logits."""
        return self.logits_and_features(self.from_pixels(clips))[0]

    def from_pixels(self, clips: Tensor) -> Tensor:
        """What the method reads for (B, 3, T, H, W) uint8 clips."""
        return self.inputs.from_pixels(clips, self.config.levelling)[0]

    def logits_and_features(self, inputs: Tensor) -> tuple[Tensor, Features]:
        with exact_convolutions(self.device):
            logits, encoded = self.method.logits_and_features(inputs)
        return logits + logits.new_tensor(self.config.class_bias) if self.config.class_bias else logits, encoded

    def outputs(self, inputs: Tensor, views: int) -> Answers:
        """Each video's answers, as means over its `views`, which follow each other in `inputs`."""
        logits, encoded = self.logits_and_features(inputs)
        probabilities, pooled = logits.float().softmax(1), self.method.by_video(encoded).float().mean(1)
        return Answers(*(rows.unflatten(0, (-1, views)).mean(1) for rows in (probabilities, pooled)))

    @torch.no_grad()
    def answers(self, inputs: Tensor, views: int) -> Answers:
        """Each video's class probabilities and features, on the CPU. Raises if a probability is not finite."""
        with autocast(self.device, torch.float32):
            answers = Answers(*(rows.cpu() for rows in self.outputs(inputs, views)))
        if not answers.probabilities.isfinite().all():
            raise AcanError("The model's predictions are NaN: its training diverged. Try a lower learning rate.")
        return answers

    def unfamiliarity(self, features: Tensor) -> list[float | None]:
        """How unlike the source each video is. Models of format 1 cannot tell."""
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
        region: str | Sequence[int] | None = None,
    ) -> Prediction | list[Prediction]:
        """Classify a video file, a list of files, or one video's (T, H, W, 3) uint8 RGB frames at the rate `fps`.

        A long video's prediction holds its events as `windows`. The other arguments are those of `acan predict`.
        """
        from acan_train.models import predicting  # A training step needs no video library.

        sources, is_one = predicting.sources_of(video, fps)
        query = predicting.Query(unknown_above, window, fps, min_confidence, start_time, region)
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
