"""Learning from whole tables of frozen features. It needs no trainer, checkpoints or snapshots."""

from collections.abc import Sequence

import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_train.methods import TableMethod, Tables
from acan_train.models.inputs import StoredFeatures
from acan_train.models.model import Model
from acan_train.models.reading import Reader


@torch.no_grad()
def fit(
    model: Model, sources: Sequence[Split], target: Split, labelled: Split | None, mix: Tensor | None, reader: Reader
) -> None:
    """Fits the model's method in place. Without `sources`, it has been fitted before and is given a new target."""
    method, inputs = model.method, model.inputs
    assert isinstance(method, TableMethod) and isinstance(inputs, StoredFeatures)
    tables = Tables(
        [inputs.table(source, reader) for source in sources],
        inputs.table(target.first(method.most_target_clips), reader).rows,
        inputs.table(labelled, reader) if labelled else None,
        None if mix is None else mix.to(model.device),
    )
    (method.fit if sources else method.refit)(tables)
