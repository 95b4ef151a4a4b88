"""The default: ridge regression on frozen features, corrected for the target's offset and its mix of classes."""

import copy
from typing import Self

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from acan_train.encoders import Encoder
from acan_train.methods.base import LABEL_WEIGHT, Method, Table, Tables
from acan_train.methods.shift import Separation, correct_for_shift
from acan_train.plugins.options import Options

_BACKFITS = 10


class RidgeConfig(Options):
    penalties: tuple[PositiveFloat, ...] = Field(default=(0.7, 3, 12), min_length=1)
    """On the weights, for rows of mean length 1. The source's leave-one-out loss chooses among them."""
    adapt: bool = True
    """If not, the target has no say."""


class Ridge(Method):
    Config = RidgeConfig
    config: RidgeConfig
    aligns_features = False
    centre: Tensor
    scale: Tensor
    weights: Tensor
    separation: Tensor
    """These four are all that it keeps of the source."""
    bias: Tensor
    slope: Tensor

    def __init__(self, encoder: Encoder, num_classes: int, config: RidgeConfig) -> None:
        super().__init__(encoder, num_classes, config)
        width = encoder.spec.pooled_width
        shapes = {"centre": (width,), "scale": (width,), "weights": (width, num_classes), "bias": (num_classes,)}
        for name, shape in (shapes | {"separation": (len(Separation._fields),), "slope": ()}).items():
            self.register_buffer(name, torch.zeros(shape))

    def fit(self, tables: Tables) -> None:
        rows, labels, counts = _pooled(tables.sources, self.num_classes)
        self.centre = counts @ rows / counts.sum()
        spread = (counts @ (rows - self.centre).square() / counts.sum()).sqrt()
        self.scale = self.encoder.emphasis().to(rows.device) / spread.clamp(min=1e-6)
        self.scale *= (spread > 1e-6) / len(spread) ** 0.5
        sources = len(rows)
        if known := tables.labelled:
            rows, labels = torch.cat([rows, known.rows.mean(1)]), torch.cat([labels, known.labels])
            counts = torch.cat([counts, counts.new_full(known.labels.shape, LABEL_WEIGHT)])
        fits = []
        for penalty in self.config.penalties:
            weights, held_out = _ridge(self._standard(rows), self._goals(labels), counts, penalty)
            fits.append((*_separation(held_out[:sources], labels[:sources], counts[:sources]), weights))
        _, separation, self.weights = min(fits, key=lambda fit: fit[0])
        self.separation = torch.stack(separation)
        self._adapt(tables)

    def refit(self, tables: Tables) -> None:
        if known := tables.labelled:  # The source's weights are the prior, and the labels mend what they get wrong.
            rows = self._standard(known.rows.mean(1))
            errors, counts = self._goals(known.labels) - rows @ self.weights, rows.new_full((len(rows),), LABEL_WEIGHT)
            self.weights = self.weights + _ridge(rows, errors, counts, min(self.config.penalties))[0]
        self._adapt(tables)

    def without_adaptation(self) -> Self:
        plain = copy.deepcopy(self)
        plain.bias, plain.slope = torch.zeros_like(self.bias), Separation(*self.separation).slope.clone()
        return plain

    def predict(self, clips: Tensor) -> Tensor:
        return self.slope * self._scores(self.encoder(clips).pooled) + self.bias

    def _adapt(self, tables: Tables) -> None:
        source = Separation(*self.separation)
        self.slope, self.bias = source.slope.clone(), torch.zeros_like(self.bias)
        if self.config.adapt:
            self.slope, self.bias = correct_for_shift(self._scores(tables.target.mean(1)), source, tables.mix)

    def _standard(self, rows: Tensor) -> Tensor:
        return (rows - self.centre) * self.scale

    def _scores(self, rows: Tensor) -> Tensor:
        return self._standard(rows) @ self.weights

    def _goals(self, labels: Tensor) -> Tensor:
        return one_hot(labels, self.num_classes) - 1 / self.num_classes


def _pooled(sources: list[Table], classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Rows without each source's own offset, their labels, and weights under which classes and sources count alike."""
    rows, labels = torch.cat([table.rows.mean(1) for table in sources]), torch.cat([table.labels for table in sources])
    origins = torch.cat([torch.full_like(table.labels, number) for number, table in enumerate(sources)])
    in_class, in_source = one_hot(labels, classes).float(), one_hot(origins).float()
    # An offset is what the classes do not explain, so a source keeps whatever sets its own classes apart.
    for _ in range(_BACKFITS if len(sources) > 1 else 0):
        rows = rows - _group_means(rows - _group_means(rows, in_class), in_source)
    counts = 1 / (in_source @ in_source.sum(0))
    counts = counts / (in_class @ (counts @ in_class))
    return rows, labels, counts / counts.mean()


def _group_means(rows: Tensor, members: Tensor) -> Tensor:
    return members @ (members.T @ rows / members.sum(0).clamp(min=1)[:, None])


def _ridge(rows: Tensor, goals: Tensor, counts: Tensor, penalty: float) -> tuple[Tensor, Tensor]:
    """The weights, and the scores that each row would get had it been left out."""
    weighted = rows * counts[:, None]
    if len(rows) < rows.shape[1]:
        solved = torch.linalg.solve(weighted @ rows.T + penalty * torch.eye(len(rows), device=rows.device), weighted).T
    else:
        solved = torch.linalg.solve(
            rows.T @ weighted + penalty * torch.eye(rows.shape[1], device=rows.device), weighted.T
        )
    weights, own_say = solved @ goals, (rows * solved.T).sum(1, keepdim=True)
    return weights, (rows @ weights - own_say * goals) / (1 - own_say)


def _separation(scores: Tensor, labels: Tensor, counts: Tensor) -> tuple[float, Separation]:
    """With the cross-entropy that its slope gives."""
    classes, shares = scores.shape[1], counts / counts.sum()
    in_class = one_hot(labels, classes).float()
    gap = (shares @ (scores * in_class).sum(1) * classes / (classes - 1)).clamp(min=1e-3)
    noise = shares @ (scores - _group_means(scores, in_class)).square().sum(1) / (classes - 1)
    # Smoothed, or a source without a single error would make the model certain of everything.
    slopes, doubt = torch.logspace(-1, 3, 81, device=scores.device), 1 / len(labels)
    losses = [
        shares @ cross_entropy(slope * scores, labels, reduction="none", label_smoothing=doubt) for slope in slopes
    ]
    size = (shares @ scores.square().mean(1)).sqrt()
    loss, best = torch.stack(losses).min(0)
    return float(loss), Separation(gap, noise.clamp(min=1e-6), size.clamp(min=1e-6), slopes[best])
