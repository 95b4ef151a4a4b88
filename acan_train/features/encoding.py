"""Encoding clips through the store, so that none is encoded twice."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from acan_data.loading.bundles import batches, prefetch_clips
from acan_data.loading.clips import Clips
from acan_data.loading.order import Pick
from acan_data.system.files import require_space
from acan_data.system.ownership import require_writable
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_train.encoders.normalisation import Levelling
from acan_train.features.backbones import Backbones, Parts, joined
from acan_train.features.store import FeatureStore, short_digest
from acan_train.features.table import FeatureTable
from acan_train.runtime import processes
from acan_train.runtime.passes import clips_a_pass, pass_threads, run_pass

_VIDEOS_A_LOCK = 64


class View(NamedTuple):
    """Draw 0 is the centre crop `number` of `out_of` evenly spaced ones. Any other is random, but not by the seed."""

    draw: int = 0
    number: int = 0
    out_of: int = 1


class _Decoded(NamedTuple):
    video: int
    views: list[Tensor]
    digests: list[str]


class Encoding:
    """A row is stored under the digest of its pixels, and under its video's, which is known without decoding."""

    def __init__(self, backbones: Backbones, levelling: Levelling, with_tap: bool, root: Path, clips: int) -> None:
        """`clips` is how many of them the method reads of a video."""
        self.backbones, self.levelling, self.with_tap = backbones, levelling, with_tap
        self.stores = [
            FeatureStore(root, backbones.identity(number, levelling), backbones.parts(number, with_tap), clips)
            for number in range(len(backbones))
        ]

    def table(self, clips: Clips, views: Sequence[View], workers: int) -> FeatureTable:
        """Encodes whatever the store lacks."""
        names = names_of(clips, views)
        if absent := self._absent(names, range(len(clips))):
            self._require_space(len(absent) * len(views) * clips.shape.parts)
            with progress(f"Encoding {clips.split.domain}/{clips.split.name}", "clip", total=len(absent)) as bar:
                self._fill(clips, views, names, workers, bar)

        def read(video: int, view: int) -> Tensor:
            row = [parts for store in self.stores if (parts := store.get(names[video][view]))]
            if len(row) < len(self.stores):  # It is damaged, or was deleted meanwhile.
                _, pixels, digests = _decoded(clips, [views[view]], video)
                (row,) = self._encoded(pixels, digests)
                with suppress(OSError):
                    self._add([names[video][view], *digests], row)
            return joined(row, self.with_tap)

        return FeatureTable(clips.split, len(views), read)

    def rows(self, clips: Sequence[Tensor]) -> Tensor:
        """The features of any (3, T, H, W) uint8 clips. The most recent are kept, unless they hold a whole tap."""
        is_large = self.with_tap and self.backbones.tap == "whole"
        rows = self._encoded(clips, list(map(_digest, clips)), keep_recent=not is_large)
        return torch.stack([joined(row, self.with_tap) for row in rows])

    def _fill(self, clips: Clips, views: Sequence[View], names: list[list[str]], workers: int, bar: tqdm) -> None:
        """Each rank or run that needs these videos takes the groups that are free, and then waits for the rest."""
        size = min(_VIDEOS_A_LOCK, -(-len(clips) // processes.world_size()))
        groups = [range(first, min(first + size, len(clips))) for first in range(0, len(clips), size)]
        batch_size = max(clips_a_pass(self.backbones.device) // len(views), 1)
        threads = pass_threads(self.backbones.device)
        locks = dict[int, FileLock]()  # By the last video that each is held for.

        def claim(patience: float) -> Iterator[int]:
            """The workers call for videos ahead of the encoders, so they never rest between groups."""
            for group in groups:
                lock = FileLock(self.stores[0].folder / f"{short_digest(names[group[0]], len(group))}.lock", patience)
                with suppress(Timeout):
                    if self._absent(names, group) and lock.acquire() and (videos := self._absent(names, group)):
                        locks[videos[-1]] = lock
                        yield from videos
                    else:
                        lock.release()

        def store(batch: list[_Decoded]) -> list[int]:
            digests = [digest for each in batch for digest in each.digests]
            rows = self._encoded([view for each in batch for view in each.views], digests)
            own_names = [name for each in batch for name in names[each.video]]
            for name, digest, row in zip(own_names, digests, rows, strict=True):
                self._add([name, digest], row)
            return [each.video for each in batch]

        try:
            for patience in (0, -1):
                # The second round mostly waits for others, so it is not worth starting workers for.
                decoded = prefetch_clips(partial(_decoded, clips, views), claim(patience), 0 if patience else workers)
                with closing(map_ahead(store, batches(decoded, batch_size), threads)) as stored:
                    for videos in stored:
                        for video in locks.keys() & videos:
                            locks.pop(video).release()
                        bar.update(len(videos))
        finally:
            for lock in locks.values():
                lock.release()

    @torch.no_grad()
    def _encoded(self, clips: Sequence[Tensor], digests: list[str], keep_recent: bool = False) -> list[list[Parts]]:
        """Each clip's features, by backbone. One that has all of them in its store is not run."""
        columns = [{name: row for name in digests if (row := store.get(name))} for store in self.stores]
        lacking = [at for at, name in enumerate(digests) if any(name not in column for column in columns)]
        new = {digests[at]: clips[at] for at in lacking}
        numbers = [number for number, column in enumerate(columns) if not new.keys() <= column.keys()]

        def encode(batch: Tensor) -> list[Parts]:
            return [self.backbones.encode(number, batch, self.levelling, self.with_tap) for number in numbers]

        encoded = run_pass(encode, list(new.values()), self.backbones.device) if new else []
        for number, parts in zip(numbers, encoded, strict=True):
            for at, name in enumerate(new):
                row = columns[number].setdefault(name, {part: rows[at] for part, rows in parts.items()})
                if keep_recent:
                    with suppress(OSError):
                        self.stores[number].add_recent(name, row)
        return [[column[name] for column in columns] for name in digests]

    def _add(self, names: Sequence[str], row: list[Parts]) -> None:
        for store, parts in zip(self.stores, row, strict=True):
            store.add(names, parts)

    def _absent(self, names: list[list[str]], videos: range) -> list[int]:
        return [video for video in videos if not all(store.has(name) for name in names[video] for store in self.stores)]

    def _require_space(self, clips: int) -> None:
        folder = self.stores[0].folder
        for store in self.stores:
            require_writable(store.folder, f"The features of {clips} new clips go there: name another with --cache.")
        folder.mkdir(parents=True, exist_ok=True)
        require_space(folder, bytes_a_view(self.backbones, self.with_tap) * clips, "Storing the features")


def bytes_a_view(backbones: Backbones, with_tap: bool) -> int:
    tap = backbones.spec.tap_width * math.prod(backbones.tap_grid())
    return sum(blank.pooled.nbytes for blank in backbones.blanks) + tap * (
        2 if backbones.tap == "cells" else 4 * with_tap
    )


def names_of(clips: Clips, views: Sequence[View]) -> list[list[str]]:
    """By video and view. The checksum tells apart two copies of one video that were stored at different sizes."""
    kinds = [short_digest(clips.shape, view, clips.flip and view.draw > 0) for view in views]
    return [[short_digest(entry.content, entry.crc32, kind) for kind in kinds] for entry in clips.split.entries]


def _digest(clip: Tensor) -> str:
    return short_digest(tuple(clip.shape), hashlib.sha256(clip.movedim(0, -1).contiguous().numpy().data).digest())


def _decoded(clips: Clips, views: Sequence[View], video: int) -> _Decoded:
    """A video's views and their digests. All its centre views come from one pass over it."""
    centres = clips.for_scoring(video, views[0].out_of) if not views[0].draw else ()
    seed = clips.split.entries[video].crc32
    pixels = [
        clips.draw([Pick(video, np.random.default_rng((seed, view.draw)))])[0, 0] if view.draw else centres[view.number]
        for view in views
    ]
    return _Decoded(video, pixels, list(map(_digest, pixels)))
