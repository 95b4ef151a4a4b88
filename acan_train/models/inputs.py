"""What a model's method reads: pixels, or the stored features of frozen encoders.

Both kinds give batches of a dataset for training and for scoring, and prepare clips that are in no dataset.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import torch
from torch import Tensor

from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.views import stacked
from acan_data.store.dataset import Split
from acan_train.encoders import Encoder
from acan_train.encoders.normalisation import Levelling, normalise
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding, View
from acan_train.features.store import default_root
from acan_train.features.table import FeatureTable
from acan_train.linear.ridge import AMPLE_ROWS
from acan_train.methods import Table
from acan_train.models.config import ModelConfig
from acan_train.models.reading import Loader, Reader
from acan_train.runtime import processes
from acan_train.runtime.passes import clips_a_pass


class _Inputs:
    def __init__(self, config: ModelConfig, networks: Sequence[Encoder]) -> None:
        self.shape, self.level_by_clip, self.networks = config.shape, config.level_by_clip, networks
        self.cache = default_root()
        """Where frozen features are stored."""

    @property
    def device(self) -> torch.device:
        return next(self.networks[0].parameters()).device

    def _levelling(self, split: Split, reader: Reader) -> Levelling:
        return "clip" if self.level_by_clip else reader.colour_of(split)

    def _by_clip(self, inputs: Tensor) -> Tensor:
        """A method that takes one clip of a video gets no dimension for them."""
        return inputs if self.shape.parts > 1 else inputs.squeeze(0)


class Pixels(_Inputs):
    max_clips = 256
    """The most clips of a split that are read for an estimate."""
    frozen = None
    digests: Sequence[str] = ()
    """Of each frozen encoder's weights."""

    @property
    def team(self) -> processes.Team:
        """The processes that share each training batch."""
        return processes.everyone()

    @property
    def new_clips_a_pass(self) -> int:
        """How many clips to give `from_clips` at once."""
        return self.views_a_pass

    @property
    def views_a_pass(self) -> int:
        """How many views are scored at once. A worker decodes a whole batch, and all workers should get one."""
        return min(clips_a_pass(self.device), 32)

    def prepare_to_train(self, frozen_stages: int | Literal["all"]) -> None:
        self.networks[0].freeze(frozen_stages)
        self.networks[0].blank_features(self.shape.frames, self.shape.size)  # Refuses a shape that it cannot take.

    def from_pixels(self, clips: Tensor, levelling: Levelling) -> tuple[Tensor, Tensor | None]:
        """What the method reads for (B, 3, T, H, W) uint8 clips, and the tap of any encoder that ran on the way."""
        return self._normalised(clips, levelling), None

    def from_clips(self, clips: Sequence[Tensor], levelling: Levelling) -> Tensor:
        """What the method reads for (3, T, H, W) uint8 clips that are in no dataset. Any thread may call it."""
        return self._normalised(stacked(clips), levelling)

    def for_training(self, split: Split, reader: Reader) -> Loader:
        clips = Clips(split, self.shape, reader.flip)
        if reader.cache:
            frames = FrameCache.filled(reader.cache, reader.dataset.manifest.checksum, self.shape.short_side, [split])
            clips = replace(clips, cache=frames)
        return Loader(clips, partial(self._normalised, levelling=self._levelling(split, reader)), reader.workers)

    def for_scoring(self, split: Split, reader: Reader, views: int) -> Loader:
        return self.for_training(split, reader)

    def _normalised(self, clips: Tensor, levelling: Levelling) -> Tensor:
        normalised = normalise(clips.to(self.device, non_blocking=True), levelling, self.networks[0].spec)
        return self._by_clip(normalised.unflatten(2, (self.shape.parts, -1)).movedim(2, 0))


class StoredFeatures(_Inputs):
    max_clips = AMPLE_ROWS

    def __init__(self, config: ModelConfig, frozen: Backbones, with_tap: bool) -> None:
        super().__init__(config, frozen.networks)
        self.frozen, self.with_tap = frozen, with_tap

    @property
    def digests(self) -> Sequence[str]:
        return self.frozen.digests

    @property
    def team(self) -> processes.Team:
        """A step on stored features costs next to nothing, so each process takes the whole batch."""
        return processes.ALONE

    @property
    def new_clips_a_pass(self) -> int:
        return clips_a_pass(self.device)

    @property
    def views_a_pass(self) -> int:
        return 32 if self.with_tap and self.frozen.tap == "whole" else 1024

    def prepare_to_train(self, frozen_stages: int | Literal["all"]) -> None:
        """All stages are frozen already."""

    def from_pixels(self, clips: Tensor, levelling: Levelling) -> tuple[Tensor, Tensor]:
        rows, tap = self.frozen(clips, levelling, self.with_tap)
        return self._from_rows(rows), tap

    def from_clips(self, clips: Sequence[Tensor], levelling: Levelling) -> Tensor:
        encoding = Encoding(self.frozen, levelling, self.with_tap, self.cache, self.shape.parts)
        return self._from_rows(encoding.rows(clips))

    def for_training(self, split: Split, reader: Reader) -> Loader:
        return Loader(self._stored(split, reader, list(map(View, range(reader.views)))), self._from_rows, workers=0)

    def for_scoring(self, split: Split, reader: Reader, views: int) -> Loader:
        centres = [View(number=number, out_of=views) for number in range(views)]
        return Loader(self._stored(split, reader, centres), self._from_rows, workers=0)

    def table(self, split: Split, reader: Reader) -> Table:
        """The features of all the split's training views at once."""
        rows = self._stored(split, reader, list(map(View, range(reader.views)))).whole().squeeze(2).to(self.device)
        return Table(rows, rows.new_tensor(split.labels).long())

    def _from_rows(self, rows: Tensor) -> Tensor:
        """What the method reads, for (B, clips of a video, width) features."""
        return self._by_clip(rows.to(self.device, non_blocking=True).movedim(1, 0))

    def _stored(self, split: Split, reader: Reader, views: list[View]) -> FeatureTable:
        levelling, root = self._levelling(split, reader), reader.cache or self.cache
        encoding = Encoding(self.frozen, levelling, self.with_tap, root, self.shape.parts)
        return encoding.table(Clips(split, self.shape, reader.flip), views, reader.workers)
