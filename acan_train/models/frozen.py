"""A model whose encoders are frozen, so that its method reads rows of stored features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from torch import Tensor

from acan_data.loading.clips import Clips
from acan_data.store.dataset import Split
from acan_train.encoders import Encoder
from acan_train.encoders.normalisation import Levelling
from acan_train.encoders.weights import digest
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding, View
from acan_train.features.store import short_digest
from acan_train.features.table import FeatureTable
from acan_train.linear.ridge import AMPLE_ROWS
from acan_train.methods import BaseMethod, Table
from acan_train.models.config import ModelConfig
from acan_train.models.inputs import Inputs, Reader
from acan_train.models.model import Model
from acan_train.runtime import processes
from acan_train.runtime.passes import clips_a_pass


class FrozenModel(Model):
    affordable_clips = AMPLE_ROWS

    def __init__(self, config: ModelConfig, method: BaseMethod, frozen: Backbones) -> None:
        super().__init__(config, method)
        self.frozen, self._encodings = frozen, dict[tuple[Levelling, Path], Encoding]()

    @property
    def networks(self) -> list[Encoder]:
        return self.frozen.networks

    @property
    def team(self) -> processes.Team:
        """A step on stored features costs next to nothing, so each process takes the whole batch."""
        return processes.ALONE

    @property
    def views_a_pass(self) -> int:
        return super().views_a_pass if self.method.needs_tap else 1024

    @property
    def new_clips_a_pass(self) -> int:
        return clips_a_pass(self.device)

    def shared_with_copies(self) -> list[object]:
        return [self.frozen, self._encodings]

    def checksum(self) -> str:
        """The backbones' digests take seconds, and are known already."""
        return short_digest(
            *self.frozen.digests, *(digest(part) for part in self.children() if part is not self.frozen)
        )

    def prepare_to_train(self, frozen_stages: int | Literal["all"]) -> None:
        """Its backbones are frozen already."""

    def from_pixels(self, clips: Tensor, levelling: Levelling) -> Tensor:
        return self._from_rows(self.frozen(clips, levelling, self.method.needs_tap)[0])

    def logits_and_tap(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        rows, tap = self.frozen(clips, self.config.levelling, self.method.needs_tap)
        return self.logits_and_features(self._from_rows(rows))[0], tap

    def from_any_clips(self, clips: Sequence[Tensor]) -> Tensor:
        return self._from_rows(self._encoding(self.config.levelling, self.cache).rows(clips))

    def training_inputs(self, split: Split, reader: Reader) -> Inputs:
        return Inputs(self._training_views(split, reader), self._from_rows, workers=0)

    def scoring_inputs(self, split: Split, reader: Reader, views: int) -> Inputs:
        centres = [View(number=number, out_of=views) for number in range(views)]
        return Inputs(self._stored(split, reader, centres), self._from_rows, workers=0)

    def table(self, split: Split, reader: Reader) -> Table:
        """The features of all the split's training views at once."""
        rows = self._training_views(split, reader).whole().squeeze(2).to(self.device)
        return Table(rows, rows.new_tensor(split.labels).long())

    def _from_rows(self, rows: Tensor) -> Tensor:
        """What the method reads, for (B, clips of a video, width) features."""
        return self._by_clip(rows.to(self.device, non_blocking=True).movedim(1, 0))

    def _training_views(self, split: Split, reader: Reader) -> FeatureTable:
        return self._stored(split, reader, list(map(View, range(reader.views))))

    def _stored(self, split: Split, reader: Reader, views: list[View]) -> FeatureTable:
        encoding = self._encoding(self.config.levelling_for(reader.colour_of(split)), reader.cache or self.cache)
        return encoding.table(Clips(split, self.config.shape, reader.flip), views, reader.workers)

    def _encoding(self, levelling: Levelling, cache: Path) -> Encoding:
        if (levelling, cache) not in self._encodings:
            self._encodings[levelling, cache] = Encoding(
                self.frozen, levelling, self.method.needs_tap, cache, self.method.clips
            )
        return self._encodings[levelling, cache]
