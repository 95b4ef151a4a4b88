"""Checkpoints: one file a step, written whole or not at all."""

from io import BytesIO
from pathlib import Path
from typing import Any

import torch

from acan_data.errors import AcanError, explained
from acan_data.system.files import write_atomically

FORMAT_VERSION = 1
KEPT = 2
STEP_PATTERN = "step-" + "[0-9]" * 9


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{STEP_PATTERN}.pt"))

    def save(self, step: int, state: dict[str, Any]) -> None:
        buffer = BytesIO()  # torch.save would turn a full disk into an unreadable RuntimeError.
        torch.save({"format_version": FORMAT_VERSION, "step": step, **state}, buffer)
        path = self.folder / f"step-{step:09d}.pt"
        try:
            write_atomically(path, buffer.getvalue())
        except OSError as error:
            raise AcanError(f"Cannot save a checkpoint: {explained(error)}. Earlier checkpoints are intact.") from None
        for old in [*self.files()[:-KEPT], *self.folder.glob(f".{STEP_PATTERN}.pt.*.partial")]:
            old.unlink()

    def latest(self) -> dict[str, Any] | None:
        if not (files := self.files()):
            return None
        try:
            state = torch.load(files[-1], "cpu", weights_only=True)
        except Exception:  # A damaged file fails in a dozen ways.
            raise AcanError(f"{files[-1]} is damaged. Delete it to resume from the checkpoint before it.") from None
        if state["format_version"] > FORMAT_VERSION:
            raise AcanError(f"{files[-1]} has format version {state['format_version']}. Upgrade acan to read it.")
        return state
