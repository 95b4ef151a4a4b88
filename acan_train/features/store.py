"""One backbone's features on disk, in files of many rows that are mapped into memory."""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from torch import Tensor

from acan_data.system.files import write_atomically
from acan_train.features.backbones import Parts

_FORMAT_VERSION = 2
_MOST_SMALL_FILES = _ROWS_IN_A_SMALL_FILE = 32


def default_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "acan"


def short_digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


class FeatureStore:
    """A file appears whole or not at all, and none is changed, so any number of processes can share the folder."""

    def __init__(self, root: Path, identity: Sequence[object], parts: Sequence[str]) -> None:
        self.folder, self.parts = root / f"features-{short_digest(_FORMAT_VERSION, *identity)}", parts
        self._checked: dict[str, Parts] = {}
        self._unchecked: dict[str, list[tuple[Parts, list[int]]]] = defaultdict(list)
        self._read: set[Path] = set()
        self._small_files: dict[Path, list[list[str]]] = {}
        self.refresh()

    def get(self, name: str) -> Parts | None:
        """The row with this name. A damaged row counts as absent, so its clip is encoded again."""
        while name not in self._checked and self._unchecked.get(name):
            row, checksums = self._unchecked[name].pop()
            if list(map(_checksum, row.values())) == checksums:
                self._checked[name] = row
        return self._checked.get(name)

    def refresh(self) -> None:
        """Takes in the files that other processes have added."""
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._read):
            with suppress(SafetensorError, OSError, ValueError, LookupError), safe_open(path, "pt") as file:
                self._read.add(path)
                if set(self.parts) <= set(file.keys()):
                    self._take_in(path, file)

    def add(self, names: Sequence[Sequence[str]], rows: Parts) -> None:
        """Each row may have several names."""
        path = self.folder / f"{short_digest(names, self.parts)}.safetensors"
        checksums = {part: list(map(_checksum, tensor)) for part, tensor in rows.items()}
        facts = {"names": json.dumps(names), "checksums": json.dumps(checksums)}
        write_atomically(path, safetensors.torch.save(rows, facts))
        self._read.discard(path)  # It may have replaced a damaged file of the same name.
        self.refresh()
        if len(self._small_files) >= _MOST_SMALL_FILES:
            self._join_small_files()

    def _take_in(self, path: Path, file: Any) -> None:
        names, checksums = (json.loads(file.metadata()[key]) for key in ("names", "checksums"))
        tensors = {part: file.get_tensor(part) for part in self.parts}
        if len(names) < _ROWS_IN_A_SMALL_FILE and file.keys() == ["pooled"]:
            self._small_files[path], tensors = names, {"pooled": tensors["pooled"].clone()}
        for number, aliases in enumerate(names):
            row = {part: tensor[number] for part, tensor in tensors.items()}
            for name in aliases:
                self._unchecked[name].append((row, [checksums[part][number] for part in self.parts]))

    def _join_small_files(self) -> None:
        """`predict` adds a file for each batch, and every later run would have to open them all."""
        small_files, self._small_files = self._small_files, {}
        intact = {
            tuple(aliases): row["pooled"]
            for names in small_files.values()
            for aliases in names
            if (row := self.get(aliases[0]))
        }
        if len(intact) >= _ROWS_IN_A_SMALL_FILE:
            self.add(list(intact), {"pooled": torch.stack([*intact.values()])})
            for path in small_files:
                path.unlink(missing_ok=True)


def _checksum(row: Tensor) -> int:
    return zlib.crc32(row.contiguous().numpy().data)
