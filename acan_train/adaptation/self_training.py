"""The default's step: the target's clips relabel each other, starting from the source's linear head."""

from torch import Tensor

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
        rows = model.table(target.clips.first(model.method.most_target_clips), target.reader).rows.mean(1)
        self_train_on(rows, model.method, None if target.mix is None else target.mix.to(rows.device))
        return model


def self_train_on(features: Tensor, ridge: Ridge, mix: Tensor | None) -> None:
    """Gives `ridge` a head for the target whose clips have these (N, width) features. `mix` is each class's share."""
    rows, source = ridge.standardised(features), Separation(*ridge.separation)
    head, labelled = ridge.source_head(), ridge.labelled_of_known_classes()
    mix = None if mix is None else mix[ridge.is_known] / mix[ridge.is_known].sum().clamp(min=1e-9)
    # Classes lie closer together in a new domain, and what follows expects scores of the source's size.
    shrinkage = (head(rows).square().mean().sqrt() / source.size).clamp(min=0.01)
    head, slope = head.times(1 / shrinkage), source.slope * confidence_factor(head.weights, rows, shrinkage)
    if len(labelled.labels):
        head = corrected(head, *labelled, rows, source.gap)
    head = self_train(head, rows, source, mix, labelled).times(slope)
    ridge.use(head if mix is None else head._replace(bias=head.bias + _NEVER * (mix == 0)), rows)
