"""Methods that end in a linear head. An adaptation step can read that head, and replace it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_train.linear.correction import Labelled
from acan_train.linear.ridge import Head, Separation
from acan_train.methods.base import BaseMethod


class SourceHead(NamedTuple):
    """A head as the source left it. It reads standardised features, and has a column for each class that `is_known`."""

    centre: Tensor
    scale: Tensor
    head: Head
    separation: Separation
    is_known: Tensor
    """Which classes the source has. Labels of the target bring the others."""
    labelled: Labelled
    """The target's clips that the model keeps with their labels."""

    def standardised(self, features: Tensor) -> Tensor:
        return (features - self.centre).mul_(self.scale)

    def labelled_of_known_classes(self) -> Labelled:
        """The labelled clips whose class the head has, with that class's column as their label."""
        rows, labels = self.labelled
        return Labelled(rows[self.is_known[labels]], self.is_known.cumsum(0)[labels[self.is_known[labels]]] - 1)


class LinearHead(BaseMethod):
    """A base class for methods whose logits are `last_layer(head_inputs(clips))`."""

    summarises_in_fit = False
    """It has a `source_head` of its own, and so needs no `summarise_source`."""
    source_summary: Tensor

    def __init__(self, encoder: Any, num_classes: int, config: Any) -> None:
        super().__init__(encoder, num_classes, config)
        self.register_buffer("source_summary", torch.zeros(0))

    @property
    def last_layer(self) -> nn.Linear:
        """By default, the last linear layer in the child module `classifier`."""
        return [layer for layer in self.get_submodule("classifier").modules() if isinstance(layer, nn.Linear)][-1]

    def head_inputs(self, clips: Tensor) -> Tensor:
        """(B, width) features."""
        raise NotImplementedError

    @torch.no_grad()
    def summarise_source(self, features: Tensor, labels: Tensor) -> None:
        """Keeps what `source_head` needs, given the `head_inputs` of the source's clips."""
        logits, counts = self.last_layer(features), 1 / labels.bincount()[labels]
        centre = counts @ features / counts.sum()
        scale = (features - centre).square().sum(1).mean().clamp(min=1e-12).rsqrt()
        _, separation = Separation.of(logits - logits.mean(1, keepdim=True), labels, counts)
        self.source_summary = torch.cat([centre, torch.stack([scale, *separation])])

    def source_head(self) -> SourceHead:
        if not len(self.source_summary):
            raise AcanError("This model is of an earlier release, and knows too little of its source. Train it again.")
        layer, no_labels = self.last_layer, self.source_summary[:0].long()
        centre, (scale, *separation) = self.source_summary.tensor_split([layer.in_features])
        head = Head(*(each - each.mean(-1, keepdim=True) for each in (layer.weight.T / scale, layer(centre))))
        is_known, labelled = torch.ones_like(head.bias, dtype=torch.bool), Labelled(centre.expand(0, -1), no_labels)
        return SourceHead(centre, scale, head, Separation(*separation), is_known, labelled)

    def use_head(self, head: Head, target: Tensor) -> None:
        """Predicts with `head` from now on. `target` are the standardised features of the clips that it is for."""
        source = self.source_head()
        self.last_layer.weight.copy_(source.scale * head.weights.T)
        self.last_layer.bias.copy_(head(source.standardised(torch.zeros_like(source.centre))))
