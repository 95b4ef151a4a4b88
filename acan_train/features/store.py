"""One backbone's features on disk, in files of many rows that are mapped into memory."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import safetensors.torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open

from acan_data.system.files import write_atomically
from acan_train.features.backbones import Parts

_FORMAT_VERSION = 1


def default_root() -> Path:
    return Path(constants.HF_ASSETS_CACHE) / "acan"


def short_digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


class FeatureStore:
    """Files are only ever added, whole, so any number of processes can share the folder."""

    def __init__(self, root: Path, identity: Sequence[object], parts: Sequence[str]) -> None:
        self.folder, self.parts = root / f"features-{short_digest(_FORMAT_VERSION, *identity)}", parts
        self.rows: dict[str, Parts] = {}
        """By any of a row's names."""
        self._read: set[Path] = set()
        self.refresh()

    def refresh(self) -> None:
        """Take in what other processes have added. A damaged file is passed over, so its clips are encoded again."""
        for path in sorted(set(self.folder.glob("*.safetensors")) - self._read):
            with suppress(SafetensorError, OSError), safe_open(path, "pt") as file:
                self._read.add(path)
                if set(self.parts) <= set(file.keys()):
                    tensors = {part: file.get_tensor(part) for part in self.parts}
                    for number, names in enumerate(json.loads(file.metadata()["names"])):
                        row = {part: tensor[number] for part, tensor in tensors.items()}
                        self.rows |= {name: row for name in names if name not in self.rows}

    def add(self, names: Sequence[Sequence[str]], rows: Parts) -> None:
        content = safetensors.torch.save(rows, {"names": json.dumps(names)})
        write_atomically(self.folder / f"{short_digest(names, self.parts)}.safetensors", content)
        self.refresh()
