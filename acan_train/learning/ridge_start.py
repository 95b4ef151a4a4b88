"""Starting a head that learns in gradient steps from the ridge solution, which random weights take long to reach."""

from collections.abc import Sequence

import torch

from acan_data.store.dataset import Split
from acan_train.encoders import Spec
from acan_train.evaluation.predictions import head_table
from acan_train.features.adapter import LEAST_VARIANCE
from acan_train.learning.batchnorm import statistics_of, with_statistics_of
from acan_train.methods import Columns, LinearHead, Table, Tables
from acan_train.methods.ridge import Ridge, RidgeConfig
from acan_train.models.model import Model
from acan_train.models.reading import Reader


class _OnOneScale(Ridge):
    """The adapter has weighed the features already."""

    def scale_for(self, spread: torch.Tensor) -> torch.Tensor:
        return torch.ones_like(spread) / spread.norm().clamp(min=1e-6)


@torch.no_grad()
def start_from_ridge(model: Model, sources: Sequence[Split], reader: Reader) -> None:
    """Standardises the adapter's inputs on the source, and fits the last layer to what then reaches it."""
    standardised = with_statistics_of(sources[0], model, reader, seed=0)
    for own, found in zip(statistics_of(model.method), statistics_of(standardised.method), strict=True):
        own.copy_(found)
    variance = model.method.encoder.get_buffer("pooled_norm.running_var")
    variance[variance <= LEAST_VARIANCE] = 1  # Or the target's values of it would become huge.
    if not isinstance(model.method, LinearHead):
        return
    tables = [head_table(model, source, reader) for source in sources]
    tables = [Table(table.rows[:, None], table.labels) for table in tables]
    width = tables[0].rows.shape[2]
    ridge = _OnOneScale(Columns(Spec(width, 0), torch.ones(width)), model.method.num_classes, RidgeConfig())
    ridge.to(model.device).fit(Tables(tables, tables[0].rows[:1]))
    model.method.start_from(ridge.source_head())
