"""Encoding clips through the store, so that none is encoded twice."""

import hashlib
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
from acan_data.loading.workers import prefetch
from acan_data.system.files import require_space
from acan_data.system.ownership import require_writable
from acan_data.system.progress import progress
from acan_train.encoders.normalisation import Levelling
from acan_train.features.backbones import Backbones, Parts, joined
from acan_train.features.store import FeatureStore, short_digest
from acan_train.features.table import FeatureTable
from acan_train.runtime import processes

_VIEWS_A_FILE, _BATCH_SIZE = 64, 8

Item = TypeVar("Item")


class View(NamedTuple):
    """Draw 0 is the centre crop `number` of `out_of` evenly spaced ones. Any other is random, but not by the seed."""

    draw: int = 0
    number: int = 0
    out_of: int = 1


Place = tuple[int, View]


class Encoding:
    """A row is stored under the digest of its pixels, and under its video's, which is known without decoding."""

    def __init__(self, backbones: Backbones, levelling: Levelling, with_tap: bool, root: Path) -> None:
        self.backbones, self.levelling, self.with_tap = backbones, levelling, with_tap
        self.stores = [
            FeatureStore(root, backbones.identity(number, levelling), ["pooled", *["tap"] * (with_tap and number == 0)])
            for number in range(len(backbones))
        ]

    def table(self, clips: Clips, views: Sequence[View], workers: int) -> FeatureTable:
        for store in self.stores:
            store.refresh()
        names = {(video, view): _name(clips, video, view) for video in range(len(clips)) for view in views}
        if absent := self._absent(names):
            self._require_space(len(absent) * clips.shape.parts)
            self._fill(clips, names, len(absent), workers)
        cells = [[self._stored(names[video, view]) for view in views] for video in range(len(clips))]
        return FeatureTable(clips.split, cells)

    def rows(self, clips: Tensor) -> Tensor:
        """Of any (B, 3, T, H, W) uint8 clips. They are stored if there is room, but for taps, which are large."""
        names, rows = self._encode(clips)
        if not self.with_tap:
            with suppress(OSError):
                self._add([[name] for name in names], rows)
        return torch.stack([joined(row) for row in rows])

    def _fill(self, clips: Clips, names: dict[Place, str], absent: int, workers: int) -> None:
        """Whoever needs these views, a rank or another run, takes a group that is free, and at last waits for all."""
        size = min(_VIEWS_A_FILE, -(-len(names) // processes.world_size()))
        groups = [dict(group) for group in _batches(names.items(), size)]
        with progress(f"Encoding {clips.split.domain}/{clips.split.name}", "view", total=absent) as bar:
            for patience in (0, -1):
                for group in filter(self._absent, groups):
                    lock = FileLock(self.stores[0].folder / f"{short_digest(*group.values())}.lock", patience)
                    with suppress(Timeout), lock:
                        for store in self.stores:
                            store.refresh()
                        self._encode_group(clips, self._absent(group), workers, bar)

    def _encode_group(self, clips: Clips, group: dict[Place, str], workers: int, bar: tqdm) -> None:
        digests, rows = [], []
        for batch in _batches(prefetch(partial(_pixels, clips), list(group), workers), _BATCH_SIZE):
            new_digests, new_rows = self._encode(torch.stack(batch))
            digests += new_digests
            rows += new_rows
            bar.update(len(batch))
        self._add(list(zip(group.values(), digests, strict=True)), rows)

    @torch.no_grad()
    def _encode(self, clips: Tensor) -> tuple[list[str], list[list[Parts]]]:
        """Each clip's digest, and its features by backbone."""
        names, columns = list(map(_digest, clips)), []
        for number, store in enumerate(self.stores):
            column = {name: row for name in names if (row := store.get(name))}
            if new := {name: clip for name, clip in zip(names, clips, strict=True) if name not in column}:
                encoded = self.backbones.encode(number, torch.stack([*new.values()]), self.levelling, self.with_tap)
                encoded = {part: rows.cpu() for part, rows in encoded.items()}
                column |= {name: {part: encoded[part][at] for part in encoded} for at, name in enumerate(new)}
            columns.append(column)
        return names, [[column[name] for column in columns] for name in names]

    def _add(self, names: Sequence[Sequence[str]], rows: list[list[Parts]]) -> None:
        for number, store in enumerate(self.stores):
            if new := [at for at, aliases in enumerate(names) if not store.get(aliases[0])]:
                tensors = {part: torch.stack([rows[at][number][part] for at in new]) for part in store.parts}
                store.add([names[at] for at in new], tensors)

    def _stored(self, name: str) -> list[Parts]:
        return [row for store in self.stores if (row := store.get(name))]

    def _absent(self, names: dict[Place, str]) -> dict[Place, str]:
        return {place: name for place, name in names.items() if len(self._stored(name)) < len(self.stores)}

    def _require_space(self, clips: int) -> None:
        blanks, folder = self.backbones.blanks, self.stores[0].folder
        values = sum(blank.pooled.numel() for blank in blanks) + self.with_tap * blanks[0].tap.numel()
        for store in self.stores:
            require_writable(store.folder, f"The features of {clips} new clips go there: name another with --cache.")
        folder.mkdir(parents=True, exist_ok=True)
        require_space(folder, 4 * values * clips, "Storing the features")


def _name(clips: Clips, video: int, view: View) -> str:
    """The checksum tells apart two copies of one video that were stored at different sizes."""
    entry = clips.split.entries[video]
    return short_digest(entry.content, entry.crc32, clips.shape, view, clips.flip and view.draw > 0)


def _digest(clip: Tensor) -> str:
    return short_digest(tuple(clip.shape), hashlib.sha256(clip.movedim(0, -1).contiguous().numpy().data).digest())


def _pixels(clips: Clips, place: Place) -> Tensor:
    video, view = place
    if not view.draw:
        return clips.for_scoring(video, view.out_of)[view.number]
    return clips.draw([Pick(video, np.random.default_rng((clips.split.entries[video].crc32, view.draw)))])[0, 0]


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])
