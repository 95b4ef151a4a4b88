"""Training a finished method further, with no source at hand."""

from typing import Self

from torch import Tensor

from acan_train.methods.base import BaseMethod, Batch, Context, Method, Phase
from acan_train.plugins.options import Options


class EncoderTuning(Method):
    """Trains another method's encoder in place, and leaves its classifier as it is.

    It has no loss of its own, so it learns only from the clips that `--labels` names.
    """

    phases = (Phase(parts=("encoder",)),)

    def __init__(self, trained: BaseMethod) -> None:
        super().__init__(trained.encoder, trained.num_classes, Options())
        self.trained, self.clips = trained, trained.clips

    def train(self, mode: bool = True) -> Self:
        """The classifier stays as it predicts, without dropout."""
        super().train(False)
        self.encoder.train(mode)
        return self

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        return {}

    def predict(self, clips: Tensor) -> Tensor:
        return self.trained.predict(clips)
