"""Encoding clips through the store, so that none is encoded twice."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from tqdm import tqdm

from acan_data.loading.clips import Clips
from acan_data.loading.order import Pick
from acan_data.loading.views import channels_first
from acan_data.loading.workers import prefetch
from acan_data.system.files import require_space
from acan_data.system.ownership import require_writable
from acan_data.system.progress import progress
from acan_train.encoders.normalisation import Levelling
from acan_train.features.backbones import Backbones, Parts, joined
from acan_train.features.store import FeatureStore, short_digest
from acan_train.features.table import FeatureTable
from acan_train.runtime import processes
from acan_train.runtime.precision import clips_a_pass

_VIDEOS_A_LOCK = 64

Item = TypeVar("Item")


class View(NamedTuple):
    """Draw 0 is the centre crop `number` of `out_of` evenly spaced ones. Any other is random, but not by the seed."""

    draw: int = 0
    number: int = 0
    out_of: int = 1


class Encoding:
    """A row is stored under the digest of its pixels, and under its video's, which is known without decoding."""

    def __init__(self, backbones: Backbones, levelling: Levelling, with_tap: bool, root: Path, clips: int) -> None:
        """`clips` is how many of them the method reads of a video."""
        self.backbones, self.levelling, self.with_tap = backbones, levelling, with_tap
        parts = [["pooled", "tap"] if with_tap and number == 0 else ["pooled"] for number in range(len(backbones))]
        self.stores = [
            FeatureStore(root, backbones.identity(number, levelling), own, clips) for number, own in enumerate(parts)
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
                pixels, digests = _decoded(clips, [views[view]], video)
                (row,) = self._encoded(pixels, digests)
                with suppress(OSError):
                    self._add([names[video][view], *digests], row)
            return joined(row)

        return FeatureTable(clips.split, len(views), read)

    def rows(self, clips: Tensor) -> Tensor:
        """Of any (B, 3, T, H, W) uint8 clips. The most recent ones are kept, but for taps, which are large."""
        rows = self._encoded(clips, digests := list(map(_digest, clips)))
        with suppress(OSError):
            for name, row in zip(digests, rows, strict=True):
                for store, parts in zip(self.stores, row, strict=True):
                    if not (self.with_tap or store.get(name)):
                        store.add_recent(name, parts)
        return torch.stack([joined(row) for row in rows])

    def _fill(self, clips: Clips, views: Sequence[View], names: list[list[str]], workers: int, bar: tqdm) -> None:
        """Each rank or run that needs these videos takes the groups that are free, and then waits for the rest."""
        size = min(_VIDEOS_A_LOCK, -(-len(clips) // processes.world_size()))
        groups = [range(first, min(first + size, len(clips))) for first in range(0, len(clips), size)]
        batch_size = max(clips_a_pass(self.backbones.device) // len(views), 1)
        claimed = deque[tuple[int, FileLock | None]]()

        def claim(patience: float) -> Iterator[int]:
            """The workers call for videos ahead of the encoders, so they never rest between groups."""
            for group in groups:
                lock = FileLock(self.stores[0].folder / f"{short_digest(names[group[0]], len(group))}.lock", patience)
                with suppress(Timeout):
                    if self._absent(names, group) and lock.acquire() and (videos := self._absent(names, group)):
                        claimed.extend((video, lock if video == videos[-1] else None) for video in videos)
                        yield from videos
                    else:
                        lock.release()

        try:
            for patience in (0, -1):
                # The second round mostly waits for others, so it is not worth starting workers for.
                decoded = prefetch(partial(_decoded, clips, views), claim(patience), 0 if patience else workers)
                for batch in _batches(decoded, batch_size):
                    digests = [digest for _, own in batch for digest in own]
                    rows = zip(digests, self._encoded(torch.cat([pixels for pixels, _ in batch]), digests), strict=True)
                    for video, lock in (claimed.popleft() for _ in batch):
                        for name, (digest, row) in zip(names[video], rows, strict=False):
                            self._add([name, digest], row)
                        if lock:
                            lock.release()
                    bar.update(len(batch))
        finally:
            for _, lock in claimed:
                if lock:
                    lock.release()

    @torch.no_grad()
    def _encoded(self, clips: Tensor, digests: list[str]) -> list[list[Parts]]:
        """Each clip's features, by backbone."""
        columns = []
        for number, store in enumerate(self.stores):
            column = {name: row for name in digests if (row := store.get(name))}
            if new := {name: at for at, name in enumerate(digests) if name not in column}:
                wanted = clips if len(new) == len(clips) else clips[list(new.values())]
                encoded = self.backbones.encode(number, wanted, self.levelling, self.with_tap)
                encoded = {part: rows.cpu() for part, rows in encoded.items()}
                column |= {name: {part: encoded[part][at] for part in encoded} for at, name in enumerate(new)}
            columns.append(column)
        return [[column[name] for column in columns] for name in digests]

    def _add(self, names: Sequence[str], row: list[Parts]) -> None:
        for store, parts in zip(self.stores, row, strict=True):
            store.add(names, parts)

    def _absent(self, names: list[list[str]], videos: range) -> list[int]:
        return [video for video in videos if not all(store.has(name) for name in names[video] for store in self.stores)]

    def _require_space(self, clips: int) -> None:
        blanks, folder = self.backbones.blanks, self.stores[0].folder
        values = sum(blank.pooled.numel() for blank in blanks) + self.with_tap * blanks[0].tap.numel()
        for store in self.stores:
            require_writable(store.folder, f"The features of {clips} new clips go there: name another with --cache.")
        folder.mkdir(parents=True, exist_ok=True)
        require_space(folder, 4 * values * clips, "Storing the features")


def names_of(clips: Clips, views: Sequence[View]) -> list[list[str]]:
    """By video and view. The checksum tells apart two copies of one video that were stored at different sizes."""
    kinds = [short_digest(clips.shape, view, clips.flip and view.draw > 0) for view in views]
    return [[short_digest(entry.content, entry.crc32, kind) for kind in kinds] for entry in clips.split.entries]


def _digest(clip: Tensor) -> str:
    return short_digest(tuple(clip.shape), hashlib.sha256(clip.movedim(0, -1).contiguous().numpy().data).digest())


def _decoded(clips: Clips, views: Sequence[View], video: int) -> tuple[Tensor, list[str]]:
    """A video's views and their digests. All its centre views come from one pass over it."""
    centres, seed = (
        clips.for_scoring(video, views[0].out_of) if not views[0].draw else (),
        clips.split.entries[video].crc32,
    )
    pixels = [
        clips.draw([Pick(video, np.random.default_rng((seed, view.draw)))])[0, 0] if view.draw else centres[view.number]
        for view in views
    ]
    return channels_first(torch.stack([clip.movedim(0, -1) for clip in pixels])), list(map(_digest, pixels))


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
