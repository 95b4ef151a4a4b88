"""Decoded, resized frames on disk, for when the GPU outruns the decoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.views import read_resized, resized_shape
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.files import atomic_writer, exclusive, require_space
from acan_data.system.parallel import usable_cores
from acan_data.system.progress import progress

_FRAMES_AT_ONCE = 256


@dataclass(frozen=True)
class FrameCache:
    """A raw uint8 file for each video, under the dataset's checksum, so that changed data never meets old frames."""

    folder: Path
    short_side: int

    @classmethod
    def filled(cls, root: Path, dataset_checksum: str, short_side: int, splits: Sequence[Split]) -> "FrameCache":
        cache = cls(root / f"{dataset_checksum[:16]}-{short_side}", short_side)
        if cache._absent(splits):  # A full cache needs no lock, so it may be read-only.
            with exclusive(cache.folder / "lock", f"Another process is still filling {cache.folder}.", patience=7200):
                cache._fill(splits)
        return cache

    def read(self, split: Split, index: int, positions: Sequence[int]) -> Tensor:
        path = self._path(split, index)
        if not self._is_whole(split, index):
            raise AcanError(f"The cached frames in {path} are gone or cut short. Run again to restore them.")
        frames = torch.from_numpy(np.memmap(path, mode="c").reshape(-1, *self._frame_shape(split, index)))
        stride = max(positions[1] - positions[0], 1) if len(positions) > 1 else 1
        if list(positions) == list(range(positions[0], positions[-1] + 1, stride)):
            return frames[positions[0] : positions[-1] + 1 : stride]  # A view, so only the crop is ever copied.
        return frames[list(positions)]

    def _absent(self, splits: Sequence[Split]) -> dict[Path, tuple[int, int]]:
        return {
            self._path(split, index): (number, index)
            for number, split in enumerate(splits)
            for index in range(len(split))
            if not self._is_whole(split, index)
        }

    def _fill(self, splits: Sequence[Split]) -> None:
        if not (absent := self._absent(splits)):
            return
        for leftover in self.folder.glob(".*.partial"):
            leftover.unlink()
        needed = sum(self._bytes(splits[number], index) for number, index in absent.values())
        require_space(self.folder, needed, "The frame cache")
        stored = prefetch(partial(self._store, splits), list(absent.values()), usable_cores())
        for _ in progress("Caching frames", "video", stored, total=len(absent)):
            pass

    def _store(self, splits: Sequence[Split], place: tuple[int, int]) -> None:
        split, index = splits[place[0]], place[1]
        mp4, positions = split.read(index), range(split.entries[index].frames)
        with atomic_writer(self._path(split, index)) as file:
            for start in positions[::_FRAMES_AT_ONCE]:
                frames = read_resized(mp4, self.short_side, positions[start : start + _FRAMES_AT_ONCE])
                file.write(frames.contiguous().numpy().data)

    def _is_whole(self, split: Split, index: int) -> bool:
        path = self._path(split, index)
        return path.exists() and path.stat().st_size == self._bytes(split, index)

    def _path(self, split: Split, index: int) -> Path:
        return self.folder / f"{split.stem(index)}.rgb"

    def _frame_shape(self, split: Split, index: int) -> tuple[int, int, int]:
        return *resized_shape(split.entries[index].height, split.entries[index].width, self.short_side), 3

    def _bytes(self, split: Split, index: int) -> int:
        return split.entries[index].frames * math.prod(self._frame_shape(split, index))
