"""What every encoder offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train.encoders.credits import Credit
from acan_train.encoders.weights import from_the_hub, load_strictly, read_tensors
from acan_train.plugins.options import Options


class Features(NamedTuple):
    pooled: Tensor
    """(B, D)"""
    tap: Tensor
    """(B, C, T, H, W), a high-level map"""


@dataclass(frozen=True)
class Spec:
    pooled_width: int
    tap_width: int
    mean: tuple[float, float, float] = (0.45, 0.45, 0.45)
    std: tuple[float, float, float] = (0.225, 0.225, 0.225)
    """The input that the weights expect is (RGB in [0, 1] - mean) / std."""
    frames: int = 16
    size: int = 224
    """The clip shape that the weights were trained on."""
    origin: str = "None are published."
    """Where the pretrained weights come from, and under what licence."""


class Encoder(nn.Module):
    """Subclasses set `spec`, and map (B, 3, T, H, W) clips to `Features`."""

    Config: type[Options] = Options
    spec: Spec
    revision = 1
    """Raise it when the same weights come to give other features, so that stored features are not used again."""
    recipe: str | None = None
    """The recipe that `--encoder` starts from when none is named. None stands for the paper's training."""
    options_for_a_whole_tap: Mapping[str, Any] = {}
    """What it needs to compute every position of its tap. A method that reads the tap gets these."""
    repo_id: str | None = None
    """For a built-in encoder, the Hub repository whose `model.safetensors` holds all its weights."""
    credit: Credit | None = None
    """For its published weights. A model that started from them names them in its card and its notices."""
    is_wholly_published = False
    """Its weights fill every parameter, so it can be built on torch's meta device."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    def forward(self, clips: Tensor) -> Features:
        raise NotImplementedError

    def emphasis(self) -> Tensor:
        """How much each pooled feature should count, once all are standardised.

        Beside other backbones, an encoder's share of the variance is in proportion to the mean square of this.
        """
        return torch.ones(self.spec.pooled_width)

    def quantisable_layers(self) -> list[nn.Linear]:
        """The layers that may run in int8 while it is frozen. Name them only after measuring what that costs.

        Each must be called as a module, and have a number of inputs that 32 divides.
        """
        return []

    @torch.no_grad()
    def blank_features(self, frames: int, size: int) -> Features:
        """Of one blank clip, which shows their shapes. Leaves the encoder in evaluation mode."""
        try:
            return self.eval()(next(self.parameters()).new_zeros(1, 3, frames, size, size))
        except (RuntimeError, ValueError, AssertionError) as error:
            raise AcanError(
                f"{type(self).__name__} cannot take {frames} frames of size {size}; its own shape is "
                f"--frames {self.spec.frames} --size {self.spec.size}. ({error})"
            ) from None

    def load_pretrained(self) -> None:
        if self.repo_id:
            return self.load_file(from_the_hub(self.repo_id))
        raise AcanError(
            f"{type(self).__name__} has no weights that download themselves. {self.spec.origin} "
            "Pass the file as --weights PATH, or start from random weights with --weights none."
        )

    def load_file(self, path: Path) -> None:
        load_strictly(self, self.own_tensors(read_tensors(path)), str(path))

    def published_part(self) -> nn.Module:
        """What `load_pretrained` fills. A run records its digest, and so notices when the published weights change."""
        return self

    def own_tensors(self, published: dict[str, Tensor]) -> dict[str, Tensor]:
        """A published checkpoint's tensors under this module's names, without the classifier it came with."""
        return published

    def stages(self) -> list[list[nn.Parameter]]:
        """The parameters in groups, from the input onwards. By default, a group for each child module."""
        return [stage for child in self.children() if (stage := list(child.parameters()))]

    def freeze(self, count: int | Literal["all"]) -> None:
        """Stop the first stages learning, which also spares their backward pass and its memory."""
        stages = self.stages()
        if count != "all" and count > len(stages):
            raise AcanError(f"Cannot freeze {count} stages: {type(self).__name__} has {len(stages)}.")
        for stage in stages if count == "all" else stages[:count]:
            for parameter in stage:
                parameter.requires_grad_(False)
