"""The weights at evenly spaced steps, kept until a selection rule has chosen among them."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch

from acan_data.files import write_atomically
from acan_train import processes
from acan_train.encoders.weights import read_tensors
from acan_train.methods import Method


@dataclass(frozen=True)
class Snapshots:
    folder: Path
    total_steps: int
    count: int

    @property
    def steps(self) -> list[int]:
        return sorted({-(-self.total_steps * number // self.count) for number in range(1, self.count + 1)})

    def save_if_due(self, method: Method, step: int) -> None:
        if self.count > 1 and step in self.steps and processes.rank() == 0:
            kept = {
                key: value
                for key, value in method.state_dict().items()
                if key.split(".")[0] not in method.training_only
            }
            write_atomically(
                self._path(step), safetensors.torch.save({k: v.cpu().contiguous() for k, v in kept.items()})
            )

    def restore(self, method: Method, step: int) -> None:
        """On all processes alike: each has gathered its own BatchNorm statistics, and the main one's are saved."""

        def tensors() -> dict:
            return (
                read_tensors(self._path(step))
                if self.count > 1
                else {k: v.cpu() for k, v in method.state_dict().items()}
            )

        method.load_state_dict(processes.from_main(tensors))

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:09d}.safetensors"
