"""The two kinds of method: one trains in gradient steps, and the other fits whole tables of frozen features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train.encoders import Encoder, Features, Spec
from acan_train.plugins.options import Options

_NONE = torch.zeros(0, dtype=torch.long)


class Batch(NamedTuple):
    """This process's clips, normalised, on its device. Under `encode_once`, a row of features stands for each.

    For a method that asks for several views or clips of a video, those are leading axes: (views, clips, B, ...).
    """

    source: Tensor
    source_labels: Tensor
    target: Tensor
    source_indices: Tensor = _NONE
    target_indices: Tensor = _NONE
    """Each video's position among the training videos of its side."""
    labelled: Tensor = _NONE
    labelled_labels: Tensor = _NONE
    """Target clips that `--labels` names. The loop itself trains on them."""


class Columns(NamedTuple):
    """Describes the frozen features. A `TableMethod` gets this in place of an encoder."""

    spec: Spec
    weights: Tensor

    def emphasis(self) -> Tensor:
        """How much each feature should count, once all are standardised."""
        return self.weights.clone()


class Table(NamedTuple):
    rows: Tensor
    """(videos, views, width) frozen features"""
    labels: Tensor


class Tables(NamedTuple):
    """All training videos at once."""

    sources: list[Table]
    target: Tensor
    """(videos, views, width)"""
    labelled: Table | None = None
    """The target videos that `--labels` names."""
    mix: Tensor | None = None
    """Each class's share of the target, if `--target-mix` gives it."""


@dataclass(frozen=True)
class Phase:
    """One optimiser step, over the named child modules or, by default, all of them."""

    name: str = "main"
    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Context:
    progress: float
    """The share of the run that is done, in [0, 1)."""
    gather: Callable[[Tensor], Tensor]
    """Joins a tensor's rows from all processes, with gradients. For losses that are not a mean over clips."""
    phase: str = "main"
    measures: dict[str, Tensor] = field(default_factory=dict)
    """Scalars that a method puts here are logged beside its terms, and are no part of the loss."""

    @property
    def ramp(self) -> float:
        """DANN's schedule, from 0 to 1."""
        return 2 / (1 + math.exp(-10 * self.progress)) - 1


class BaseMethod(nn.Module):
    """The layers that turn an encoder's features into classes. Subclass `Method` or `TableMethod`."""

    Config: type[Options] = Options
    revision = 1
    """Raise it when the same options come to give another result, so that earlier runs are not taken for current."""
    recipe = "default"
    """For a plugin that the default does not suit: the recipe that `--method` then starts from."""
    adapt: tuple[str, ...] = ()
    """The adaptation steps that follow it, unless the recipe lists others."""
    adapt_to_a_mix: tuple[str, ...] = ()
    """The steps that are added if `--target-mix` gives shares, and no listed step makes the predictions meet them."""
    clips = 1
    """How many clips it reads of a video, one from each equal part."""
    training_only: tuple[str, ...] = ()
    """Child modules and buffers that `predict` does not use. They are left out of the saved model."""
    assumes_even_target = False
    """It spreads the target evenly over the classes."""
    uses_target_labels = False
    """For the upper bound alone: the labelled target takes the source's place."""

    def __init__(self, encoder: Any, num_classes: int, config: Any) -> None:
        super().__init__()
        self.encoder, self.num_classes, self.config = encoder, num_classes, config

    @property
    def needs_tap(self) -> bool:
        """If not, `encode_once` stores the pooled features alone, which are hundreds of times smaller."""
        return not isinstance(self, TableMethod)

    def predict(self, clips: Tensor) -> Tensor:
        """(B, classes) logits. Define `classify` instead if they depend only on what the encoder gives."""
        return self.classify(self.encode(clips))

    def classify(self, encoded: Features) -> Tensor:
        """(B, classes) logits, from what `encode` gave."""
        raise NotImplementedError

    def encode(self, clips: Tensor) -> Features:
        """The encoder's features. With several clips of a video, all first clips come first, and so on."""
        return self.encoder(clips.flatten(0, 1) if self.clips > 1 else clips)

    def logits_and_features(self, clips: Tensor) -> tuple[Tensor, Features]:
        """From one pass of the encoder, or from two for a method that has a `predict` of its own."""
        encoded = self.encode(clips)
        return self.classify(encoded) if type(self).predict is BaseMethod.predict else self.predict(clips), encoded

    def by_video(self, encoded: Features) -> Tensor:
        """The pooled features as (B, clips of a video, width)."""
        return encoded.pooled.unflatten(0, (self.clips, -1)).transpose(0, 1)

    def add_classes(self, names: list[str]) -> None:
        """Called when `acan adapt --labels` brings classes that the model lacks."""
        raise AcanError(
            f"The model has no class {names[0]!r}, and cannot learn one without its source. Use `acan train`."
        )

    def drop_training_parts(self) -> None:
        for name in self.training_only:
            if hasattr(self, name):  # A loaded model never had what `begin` adds.
                delattr(self, name)


class Method(BaseMethod):
    """Trains in gradient steps, on batches of clips."""

    encoder: Encoder
    adapt, adapt_to_a_mix = ("statistics",), ("known-mix",)
    phases: tuple[Phase, ...] = (Phase(),)
    needs_target_clips = True
    """If not, `batch.target` is empty, and half the decoding is saved."""
    aligns_features = True
    """Its loss on the target moves only the features, and so does nothing under `classifier_only`."""
    needs_pixels = False
    """It changes the clips itself, so frozen features will not do."""
    source_views = target_views = 1
    """How many views of each video a batch holds, each with its own start and crop."""

    def begin(self, source_videos: int, target_videos: int) -> None:
        """Called before the first step, and before a resumed run's state is loaded. The place for a memory bank."""

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        """Named terms, already weighted. The loop logs each and minimises their sum."""
        raise NotImplementedError

    def after_step(self, context: Context) -> None:
        """Called without gradients after the last phase."""


class TableMethod(BaseMethod):
    """Learns from the frozen features of all training videos at once."""

    encoder: Columns
    most_target_clips: int | None = None
    """If set, `tables.target` is a random sample of this size."""

    def encode(self, clips: Tensor) -> Features:
        rows, width = clips.flatten(0, -2), self.encoder.spec.pooled_width
        return Features(rows[:, :width], rows[:, width:])

    def fit(self, tables: Tables) -> None:
        """Called without gradients, unless it enables them."""
        raise NotImplementedError

    def refit(self, tables: Tables) -> None:
        """What `acan adapt` calls on a fitted method, before its steps. There are no sources in `tables`."""
        raise AcanError(f"{type(self).__name__} cannot adapt without its source: it defines `fit` but no `refit`.")
