"""The default: ridge regression on the source's frozen features, corrected by any labels of the target."""

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import one_hot, pad

from acan_train.encoders import Features
from acan_train.linear.correction import Labelled, corrected
from acan_train.linear.new_classes import with_new_classes
from acan_train.linear.ridge import AMPLE_ROWS, Head, Separation, group_means, leverage, ridge_solver
from acan_train.methods.base import Columns, Table, TableMethod, Tables
from acan_train.methods.linear_head import LinearHead, SourceHead
from acan_train.plugins.options import Options

_BACKFITS = 10


class RidgeConfig(Options):
    penalties: tuple[PositiveFloat, ...] = Field(default=(0.7, 3, 12), min_length=1)
    """On the weights, for rows of mean length 1. The source's leave-one-out loss chooses among them."""


class Ridge(TableMethod, LinearHead):
    Config = RidgeConfig
    config: RidgeConfig
    revision = 2
    adapt = ("self-training",)
    most_target_clips, knows_source = AMPLE_ROWS, True
    # The model keeps no source clip, only these statistics.
    centre: Tensor
    scale: Tensor
    source_weights: Tensor
    separation: Tensor
    # All target clips that have been given a label so far.
    labelled_rows: Tensor
    labelled_labels: Tensor
    # The head that predicts.
    weights: Tensor
    bias: Tensor
    slope: Tensor

    def __init__(self, encoder: Columns, num_classes: int, config: RidgeConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width = encoder.spec.pooled_width
        shapes = {"centre": (width,), "scale": (width,), "separation": (len(Separation._fields),), "slope": ()}
        shapes |= dict.fromkeys(("source_weights", "weights"), (width, num_classes))
        for name, shape in (shapes | {"bias": (num_classes,), "labelled_rows": (0, width)}).items():
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("labelled_labels", torch.zeros(0, dtype=torch.long))

    def fit(self, tables: Tables) -> None:
        known = torch.cat([table.labels for table in tables.sources]).unique()
        sources = [Table(table.rows, torch.searchsorted(known, table.labels)) for table in tables.sources]
        rows, labels, counts = _pooled(sources, len(known))
        self.centre = counts @ rows / counts.sum()
        spread = (counts @ (rows - self.centre).square() / counts.sum()).sqrt()
        self.scale = self.scale_for(spread)

        fits, targets = [], one_hot(labels, len(known)) - 1 / len(known)
        for penalty in self.config.penalties:
            weights, held_out = _ridge(self.standardised(rows), targets, counts, penalty)
            fits.append((*Separation.of(held_out, labels, counts), weights))
        _, separation, weights = min(fits, key=lambda fit: fit[0])
        self.source_weights = torch.zeros_like(self.source_weights).index_copy(1, known, weights)
        self.separation = torch.stack(separation)
        self.refit(tables)

    def scale_for(self, spread: Tensor) -> Tensor:
        """Each feature's factor, given its standard deviation."""
        scale = self.encoder.emphasis().to(spread.device) / spread.clamp(min=1e-6)
        return scale * ((spread > 1e-6) / len(spread) ** 0.5)

    def refit(self, tables: Tables) -> None:
        if new := tables.labelled:
            known = Labelled(self.labelled_rows, self.labelled_labels)
            self.labelled_rows, self.labelled_labels = known.updated(self.standardised(new.rows.mean(1)), new.labels)
        source, target = self.source_head(), self.standardised(tables.target.mean(1))
        head = corrected(source.head, source.labelled_of_known_classes(), target, source.separation.gap)
        self.use_head(head.times(source.separation.slope), target)

    def head_inputs(self, clips: Tensor) -> Tensor:
        return clips

    def source_head(self) -> SourceHead:
        is_known = self.source_weights.any(0) | ~one_hot(self.labelled_labels, self.num_classes).bool().any(0)
        head, labelled = self.source_weights[:, is_known], Labelled(self.labelled_rows, self.labelled_labels)
        return SourceHead(
            self.centre, self.scale, Head.without_bias(head), Separation(*self.separation), is_known, labelled
        )

    def use_head(self, head: Head, target: Tensor) -> None:
        source = self.source_head()
        self.weights, self.bias = with_new_classes(head, source.is_known, source.labelled, target)
        self.slope = torch.ones_like(self.slope)

    def add_classes(self, names: list[str]) -> None:
        self.num_classes += len(names)
        self.source_weights, self.weights, self.bias = (
            pad(each, (0, len(names))) for each in (self.source_weights, self.weights, self.bias)
        )

    def classify(self, encoded: Features) -> Tensor:
        return self.slope * (self.standardised(encoded.pooled) @ self.weights) + self.bias

    def standardised(self, rows: Tensor) -> Tensor:
        return (rows - self.centre).mul_(self.scale)


def _pooled(sources: list[Table], classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Rows without each source's own offset, their labels, and weights under which classes and sources count alike."""
    rows, labels = torch.cat([table.rows.mean(1) for table in sources]), torch.cat([table.labels for table in sources])
    origins = torch.cat([torch.full_like(table.labels, number) for number, table in enumerate(sources)])
    in_class, in_source = one_hot(labels, classes).float(), one_hot(origins).float()
    # An offset is what the classes do not explain, so a source keeps whatever sets its own classes apart.
    for _ in range(_BACKFITS if len(sources) > 1 else 0):
        rows = rows - group_means(rows - group_means(rows, in_class), in_source)
    counts = 1 / (in_source @ in_source.sum(0))
    counts = counts / (in_class @ (counts @ in_class))
    return rows, labels, counts / counts.mean()


def _ridge(rows: Tensor, targets: Tensor, counts: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """The weights, and the scores that each row would get had it been left out."""
    solver = ridge_solver(rows, penalty, counts)
    weights, own = solver @ targets, leverage(rows, solver)
    return weights, (rows @ weights - own * targets) / (1 - own)
