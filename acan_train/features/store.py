"""One backbone's features on disk: a file for each row, so that finding one costs the same in a store of any size."""

import hashlib
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import torch
from huggingface_hub import constants

from acan_train.features.backbones import Parts

_FORMAT_VERSION = 3
_RECENT_ROWS = 20_000
"""The rows of videos that are in no dataset share this many files. A new one replaces whichever had its file."""


def default_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "acan"


def short_digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


class FeatureStore:
    """A file holds plain values and their checksum. It appears whole, so any processes can share the folder."""

    def __init__(self, root: Path, identity: Sequence[object], parts: Sequence[str], clips: int = 1) -> None:
        """`clips` is how many of them a row has of its video."""
        self.folder = root / f"features-{short_digest(_FORMAT_VERSION, *identity)}"
        self.parts = parts
        self.clips = clips

    def has(self, name: str) -> bool:
        """Only `get` tells whether it is intact."""
        return all(os.path.exists(self._path(name, part)) for part in self.parts)  # noqa: PTH110

    def get(self, name: str) -> Parts | None:
        """A damaged row counts as absent, so its clip is encoded again."""
        row = {part: self._read(self._path(name, part), part) for part in self.parts}
        if any(values is None for values in row.values()):
            row = {part: self._read(self._recent_path(name, part), part, name) for part in self.parts}
        found = {part: values for part, values in row.items() if values is not None}
        return found if len(found) == len(row) else None

    def add(self, names: Sequence[str], row: Parts) -> None:
        """Under all these names."""
        for part, values in row.items():
            first, *others = (self._path(name, part) for name in names)
            _write(first, content := _content(values))
            for other in others:
                _write(other, content, same_as=first)

    def add_recent(self, name: str, row: Parts) -> None:
        for part, values in row.items():
            _write(self._recent_path(name, part), _content(values, name))

    def _read(self, path: str, part: str, name: str = "") -> torch.Tensor | None:
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            content = bytearray(file.read())
            if len(content) > 4 and content[-4:] == _checksum(memoryview(content)[:-4], name):
                dtype = torch.float16 if part == "cells" else torch.float32
                return torch.frombuffer(memoryview(content)[:-4], dtype=dtype).view(self.clips, -1)
        return None

    def _path(self, name: str, part: str) -> str:
        """Text, because making a Path takes longer than reading a row."""
        return f"{self.folder}/{name[:2]}/{name}.{part}"

    def _recent_path(self, name: str, part: str) -> str:
        return f"{self.folder}/recent/{zlib.crc32(name.encode()) % _RECENT_ROWS}.{part}"


def _content(values: torch.Tensor, name: str = "") -> bytes:
    return (raw := values.contiguous().numpy().tobytes()) + _checksum(raw, name)


def _checksum(values: bytes | memoryview, name: str) -> bytes:
    """A recent row's covers its name too, since other rows take turns in its file."""
    return hashlib.blake2b(f"{zlib.crc32(values)} {name}".encode(), digest_size=4).digest()


def _write(path: str, content: bytes, same_as: str | None = None) -> None:
    """Not flushed to disk: after a crash, the checksum shows what was lost."""
    (partial := Path(f"{path}.{uuid4().hex}.partial")).parent.mkdir(parents=True, exist_ok=True)
    try:
        with suppress(OSError):  # Some disks have no hard links.
            if same_as:
                partial.hardlink_to(same_as)
        if not partial.exists():
            partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
