"""The default's step: the target's clips relabel each other, starting from the source's linear head."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from acan_train.adaptation.base import Step, Target
from acan_train.evaluation.predictions import head_table
from acan_train.linear.confidence import confidence_factor
from acan_train.linear.correction import corrected
from acan_train.linear.self_training import self_train
from acan_train.methods import LinearHead, Table
from acan_train.models.model import Model

_NEVER = -30.0


class SelfTraining(Step):
    follows, meets_mix = LinearHead, True

    def __call__(self, model: Model, target: Target) -> Model:
        assert isinstance(model.method, LinearHead)
        labelled = head_table(model, target.labelled, target.reader) if target.labelled else None
        self_train_on(head_table(model, target.clips, target.reader).rows, model.method, target.mix, labelled)
        return model


@torch.no_grad()
def self_train_on(features: Tensor, method: LinearHead, mix: Tensor | None, known: Table | None = None) -> None:
    """Gives `method` a head for the target whose clips have these (N, width) features.

    `mix` is each class's share of the target, and `known` are clips of it that have a label.
    """
    source = method.source_head()
    if known:
        source = source._replace(labelled=source.labelled.updated(source.standardised(known.rows), known.labels))
    rows, labelled, separation = source.standardised(features), source.labelled_of_known_classes(), source.separation
    if mix is not None:
        mix = normalize(mix.to(rows.device)[source.is_known], p=1, dim=0)
    # Classes lie closer together in a new domain, and what follows expects scores of the source's size.
    shrinkage = (source.head(rows).square().mean().sqrt() / separation.size).clamp(min=0.01)
    slope = separation.slope * confidence_factor(source.head.weights, rows, shrinkage)
    head = corrected(source.head.times(1 / shrinkage), labelled, rows, separation.gap)
    head = self_train(head, rows, separation, mix, labelled).times(slope)
    method.use_head(head if mix is None else head._replace(bias=head.bias + _NEVER * (mix == 0)), rows)
