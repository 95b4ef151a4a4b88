"""A frozen encoder's features on disk, so that each clip is encoded once and a step costs almost nothing."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from acan_data.errors import AcanError
from acan_data.loading.clips import Clips
from acan_data.loading.workers import prefetch
from acan_data.store.manifest import Colour
from acan_data.system.files import exclusive, require_space, write_atomically
from acan_train.encoders import Encoder
from acan_train.encoders.normalisation import Normaliser
from acan_train.features.adapter import row_parts


class View(NamedTuple):
    """Draw 0 is scoring's `clips` centre crops. Any other is one random training clip, the same for every seed."""

    clips: int = 1
    draw: int = 0


@dataclass(frozen=True, kw_only=True)
class EncodedClips(Clips):
    """Gives rows of features where `Clips` gives pixels."""

    folder: Path
    parts: tuple[str, ...]
    views: Sequence[View]

    def for_training(self, index: int, rng: np.random.Generator) -> Tensor:
        return self._rows(index, self.views[int(rng.integers(len(self.views)))])[0]

    def for_scoring(self, index: int, count: int) -> Tensor:
        return self._rows(index, View(clips=count))

    def batched(self, views: list[Tensor]) -> Tensor:
        return torch.stack(views)

    def paths(self, index: int, view: View) -> dict[str, Path]:
        split, entry = self.split, self.split.entries[index]
        stem = f"{split.domain}.{split.name}.{entry.shard}.{entry.offset}.{view.clips}.{view.draw}"
        return {part: self.folder / f"{stem}.{part}.npy" for part in self.parts}

    def absent(self, places: Iterable[tuple[int, View]]) -> list[tuple[int, View]]:
        return [place for place in places if not all(map(Path.exists, self.paths(*place).values()))]

    def _rows(self, index: int, view: View) -> Tensor:
        paths = self.paths(index, view).values()
        try:
            return torch.cat([torch.from_numpy(np.load(path)) for path in paths], dim=1)
        except (OSError, ValueError, EOFError):
            raise AcanError(f"Cached features are gone or damaged. Delete {self.folder}, and run again.") from None


class FeatureStore:
    def __init__(self, root: Path, dataset_checksum: str, encoder: Encoder, with_tap: bool, workers: int) -> None:
        self.root, self.encoder, self.workers = root, encoder, workers
        self.parts = ("pooled", "tap") if with_tap else ("pooled",)
        self.identity = hashlib.sha256(
            ascii((version("acan"), dataset_checksum, type(encoder), encoder.config)).encode()
        )
        for tensor in encoder.state_dict().values():
            self.identity.update(tensor.cpu().contiguous().numpy().data)

    def encoded(self, clips: Clips, colour: Colour, views: Sequence[View]) -> EncodedClips:
        """Encodes whatever is not stored yet. The folder's name covers all that the features depend on."""
        digest = self.identity.copy()
        digest.update(ascii((clips.shape, clips.flip, colour)).encode())
        folder = self.root / f"features-{digest.hexdigest()[:16]}"
        stored = EncodedClips(clips.split, clips.shape, folder=folder, parts=self.parts, views=views)
        if absent := stored.absent(product(range(len(clips)), views)):
            lock = folder / f"{clips.split.domain}.{clips.split.name}.lock"
            with exclusive(lock, f"Another process is still filling {folder}.", patience=24 * 3600):
                self._encode(clips, colour, stored.absent(absent), stored)  # Less what the last holder stored.
        return stored

    @torch.no_grad()
    def _encode(self, clips: Clips, colour: Colour, places: list[tuple[int, View]], stored: EncodedClips) -> None:
        """A view at a time and in float32, so that its features do not depend on what was stored before."""
        blank = row_parts(self.encoder.blank_features(clips.shape.frames, clips.shape.size))
        needed = sum(view.clips for _, view in places) * sum(blank[part].nbytes for part in self.parts)
        require_space(stored.folder, needed, "Storing the features")
        normalise = Normaliser(colour, self.encoder.spec).to(blank["pooled"].device)
        pixels = prefetch(partial(_pixels, clips), places, self.workers)
        shown = tqdm(pixels, f"Encoding {clips.split.domain}/{clips.split.name}", len(places), unit="view")
        for view, place in zip(shown, places, strict=True):
            parts = row_parts(self.encoder(normalise(view)))
            for part, path in stored.paths(*place).items():
                np.save(buffer := BytesIO(), parts[part].cpu().numpy())  # Into a file, it would hide a full disk.
                write_atomically(path, buffer.getvalue())


def _pixels(clips: Clips, place: tuple[int, View]) -> Tensor:
    index, view = place
    if not view.draw:
        return clips.for_scoring(index, view.clips)
    rng = np.random.default_rng((clips.split.entries[index].crc32, view.draw))
    return clips.batched([clips.for_training(index, rng)])
