"""One backbone's features on disk, in files of many rows that are mapped into memory."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open

from acan_data.system.files import write_atomically
from acan_train.features.backbones import Parts

_FORMAT_VERSION = 1
_MOST_SCRAPS = 32


def default_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "acan"


def short_digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


class FeatureStore:
    """A file appears whole or not at all, and none is changed, so any number of processes can share the folder."""

    def __init__(self, root: Path, identity: Sequence[object], parts: Sequence[str]) -> None:
        self.folder, self.parts = root / f"features-{short_digest(_FORMAT_VERSION, *identity)}", parts
        self.rows: dict[str, Parts] = {}
        """By any of a row's names."""
        self._read: set[Path] = set()
        self._scraps: dict[Path, list[list[str]]] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have added. A damaged file is passed over, so its clips are encoded again."""
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._read):
            with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
                self._read.add(path)
                if set(self.parts) <= set(file.keys()):
                    self._take_in(path, file)

    def add(self, names: Sequence[Sequence[str]], rows: Parts) -> None:
        content = safetensors.torch.save(rows, {"names": json.dumps(names)})
        write_atomically(self.folder / f"{short_digest(names, self.parts)}.safetensors", content)
        self.refresh()
        if len(self._scraps) >= _MOST_SCRAPS:
            self._join_scraps()

    def _take_in(self, path: Path, file: Any) -> None:
        names, tensors = json.loads(file.metadata()["names"]), {part: file.get_tensor(part) for part in self.parts}
        if len(names) < _MOST_SCRAPS and file.keys() == ["pooled"]:
            self._scraps[path], tensors = names, {"pooled": tensors["pooled"].clone()}
        for number, aliases in enumerate(names):
            row = {part: tensor[number] for part, tensor in tensors.items()}
            self.rows |= {name: row for name in aliases if name not in self.rows}

    def _join_scraps(self) -> None:
        """`predict` adds a file for each batch, and every later run would have to open them all."""
        scraps, self._scraps = self._scraps, {}
        names = [aliases for some in scraps.values() for aliases in some]
        self.add(names, {"pooled": torch.stack([self.rows[aliases[0]]["pooled"] for aliases in names])})
        for path in scraps:
            path.unlink(missing_ok=True)
