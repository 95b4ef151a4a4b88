"""SHOT (Liang et al., 2020): with no source at hand, keep the classifier and move the features under it."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from acan_train.adaptation.base import Step, Target
from acan_train.losses import mutual_information
from acan_train.losses.precision import full_precision
from acan_train.methods.base import Batch, Context, Method
from acan_train.methods.encoder_tuning import EncoderTuning
from acan_train.models.model import Model

_INFORMATION_WEIGHT, _PSEUDO_LABEL_WEIGHT = 0.5, 0.2


class SHOT(Step):
    follows, trains, assumes_even_target = Method, True, True

    def __call__(self, model: Model, target: Target) -> Model:
        target.train(SHOTLoss(model.method), model)
        return model


class SHOTLoss(EncoderTuning):
    features: Tensor
    guesses: Tensor
    """The latest of each target video, and zero until it is first seen."""

    def begin(self, source_videos: int, target_videos: int) -> None:
        self.register_buffer("features", torch.zeros(target_videos, self.encoder.spec.pooled_width))
        self.register_buffer("guesses", torch.zeros(target_videos, self.num_classes))

    def loss(self, batch: Batch, context: Context) -> dict[str, Tensor]:
        logits, encoded = self.trained.logits_and_features(batch.target)
        pooled = self.by_video(encoded).detach().float().mean(1)
        videos, logits_of_all = context.gather(batch.target_indices), context.gather(logits)
        self.features[videos] = normalize(context.gather(pooled))
        self.guesses[videos] = logits_of_all.detach().float().softmax(1)
        pseudo_labels = nearest_centroids(self.features, self.guesses)[batch.target_indices]
        return {
            "information": -_INFORMATION_WEIGHT * mutual_information(logits_of_all),
            "pseudo_labels": _PSEUDO_LABEL_WEIGHT * context.ramp * cross_entropy(logits, pseudo_labels),
        }


@full_precision
def nearest_centroids(features: Tensor, guesses: Tensor) -> Tensor:
    """Each unit feature's class by cosine: to centroids weighted by the guesses, then to those of that first round."""
    first = (features @ normalize(guesses.T @ features).T).argmax(1)
    return (features @ normalize(one_hot(first, guesses.shape[1]).float().T @ features).T).argmax(1)
