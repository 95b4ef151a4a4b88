"""The weights at evenly spaced steps, kept until a selection rule has chosen among them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import safetensors.torch
from torch import Tensor

from acan_data.system.files import write_atomically
from acan_train.encoders.weights import read_tensors
from acan_train.methods import BaseMethod
from acan_train.runtime import processes


@dataclass(frozen=True)
class Snapshots:
    method: BaseMethod
    folder: Path
    total_steps: int
    count: int

    @property
    def steps(self) -> list[int]:
        return sorted({-(-self.total_steps * number // self.count) for number in range(1, self.count + 1)})

    def save_if_due(self, step: int) -> None:
        if self.count > 1 and step in self.steps and processes.rank() == 0:
            write_atomically(self._path(step), safetensors.torch.save(_weights(self.method)))

    def restore(self, step: int) -> None:
        """On all processes alike: each has gathered its own BatchNorm statistics, and the main one's are saved."""
        read = partial(read_tensors, self._path(step)) if self.count > 1 else partial(_weights, self.method)
        self.method.load_state_dict(processes.from_main(read))

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:09d}.safetensors"


def _weights(method: BaseMethod) -> dict[str, Tensor]:
    state = method.state_dict().items()
    return {key: value.cpu().contiguous() for key, value in state if key.split(".")[0] not in method.training_only}
