"""The default's step: the target's clips relabel each other, starting from the source's linear head."""

from torch import Tensor

from acan_train.adaptation.base import Step, Target
from acan_train.linear.confidence import confidence_factor
from acan_train.linear.correction import Labelled, corrected
from acan_train.linear.ridge import Head, Separation
from acan_train.linear.self_training import self_train
from acan_train.methods.ridge import Ridge
from acan_train.models.frozen import FrozenModel
from acan_train.models.model import Model

_NEVER = -30.0


class SelfTraining(Step):
    follows = Ridge

    def __call__(self, model: Model, target: Target) -> Model:
        assert isinstance(model, FrozenModel) and isinstance(model.method, Ridge)
        rows = model.table(target.clips, target.reader).rows.mean(1)
        model.method.use(self_trained(model.method, rows, None if target.mix is None else target.mix.to(rows.device)))
        return model


def self_trained(ridge: Ridge, features: Tensor, mix: Tensor | None) -> Head:
    """A head for the target whose clips have these (N, width) features. `mix` is each class's share, if known."""
    rows, source = ridge.standardised(features), Separation(*ridge.separation)
    head, labelled = Head.without_bias(ridge.source_weights), Labelled(ridge.labelled_rows, ridge.labelled_labels)
    # Classes lie closer together in a new domain, and what follows expects scores of the source's size.
    shrinkage = (head(rows).square().mean().sqrt() / source.size).clamp(min=0.01)
    head, slope = head.times(1 / shrinkage), source.slope * confidence_factor(head.weights, rows, shrinkage)
    if len(labelled.labels):
        head = corrected(head, *labelled, rows, source.gap)
    head = self_train(head, rows, source, mix, labelled).times(slope)
    return head if mix is None else head._replace(bias=head.bias + _NEVER * (mix == 0))
