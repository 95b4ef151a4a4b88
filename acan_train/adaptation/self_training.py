"""The default's step: the target's clips relabel each other, starting from the source's linear head."""

from torch import Tensor
from torch.nn.functional import normalize

from acan_train.adaptation.base import Step, Target
from acan_train.linear.confidence import confidence_factor
from acan_train.linear.correction import corrected
from acan_train.linear.ridge import Separation
from acan_train.linear.self_training import self_train
from acan_train.methods.ridge import Ridge
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model

_NEVER = -30.0


class SelfTraining(Step):
    follows = Ridge

    def __call__(self, model: Model, target: Target) -> Model:
        assert isinstance(model, FrozenModel) and isinstance(model.method, Ridge)
        clips, mix = target.clips.first(model.method.most_target_clips), target.mix
        self_train_on(model.table(clips, target.reader).rows.mean(1), model.method, mix)
        return model


def self_train_on(features: Tensor, ridge: Ridge, mix: Tensor | None) -> None:
    """Gives `ridge` a head for the target whose clips have these (N, width) features. `mix` is each class's share."""
    rows, source = ridge.standardised(features), Separation(*ridge.separation)
    del features  # They may take hundreds of megabytes.
    head, labelled = ridge.source_head(), ridge.labelled_of_known_classes()
    if mix is not None:
        mix = normalize(mix.to(rows.device)[ridge.is_known], p=1, dim=0)
    # Classes lie closer together in a new domain, and what follows expects scores of the source's size.
    shrinkage = (head(rows).square().mean().sqrt() / source.size).clamp(min=0.01)
    head, slope = head.times(1 / shrinkage), source.slope * confidence_factor(head.weights, rows, shrinkage)
    if len(labelled.labels):
        head = corrected(head, *labelled, rows, source.gap)
    head = self_train(head, rows, source, mix, labelled).times(slope)
    ridge.use(head if mix is None else head._replace(bias=head.bias + _NEVER * (mix == 0)), rows)
