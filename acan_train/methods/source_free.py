"""Training a saved method further, with no source at hand."""

from typing import Self

from torch import Tensor

from acan_train.methods.base import Batch, Context, Method, Phase
from acan_train.plugins.options import Options


class SourceFree(Method):
    """Moves another method's encoder under its classifier, in place, so that what is saved is still that method.

    It has no loss of its own, and learns from `--labels` alone.
    """

    phases = (Phase(parts=("encoder",)),)

    def __init__(self, trained: Method) -> None:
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
