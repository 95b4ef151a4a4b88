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

    source_summary: Tensor

    def __init__(self, encoder: Any, num_classes: int, config: Any) -> None:
        super().__init__(encoder, num_classes, config)
        self.register_buffer("source_summary", torch.zeros(0))

    @property
    def last_layer(self) -> nn.Linear:
        """By default, the last linear layer in the child module `classifier`."""
        return [layer for layer in self.get_submodule("classifier").modules() if isinstance(layer, nn.Linear)][-1]

    @property
    def last_layers(self) -> list[nn.Linear]:
        """For a method whose logits are the mean of several layers' on the same inputs."""
        return [self.last_layer]

    @property
    def knows_source(self) -> bool:
        """Whether `source_head` can be called."""
        return len(self.source_summary) > 0

    def head_inputs(self, clips: Tensor) -> Tensor:
        """(B, width) features."""
        raise NotImplementedError

    @torch.no_grad()
    def summarise_source(self, features: Tensor, labels: Tensor) -> None:
        """Keeps what `source_head` needs, given the `head_inputs` of the source's clips."""
        logits, counts = self._head()(features), 1 / labels.bincount()[labels]
        centre = counts @ features / counts.sum()
        scale = (features - centre).square().sum(1).mean().clamp(min=1e-12).rsqrt()
        self.source_summary = torch.cat([centre, torch.stack([scale, *Separation.of(logits, labels, counts)[1]])])

    @torch.no_grad()
    def start_from(self, fitted: SourceHead) -> None:
        """Takes on a head that was fitted to its `head_inputs`, with one scale for all of them."""
        gap, noise, size, slope = fitted.separation
        of_logits = Separation(slope * gap, slope**2 * noise, slope * size, torch.ones_like(slope))
        self.source_summary = torch.cat([fitted.centre, torch.stack([fitted.scale.max(), *of_logits])])
        self.use_head(fitted.head.times(slope), fitted.centre[:0])

    def source_head(self) -> SourceHead:
        if not self.knows_source:
            raise AcanError("This model is of an earlier release, and knows too little of its source. Train it again.")
        layer, no_labels = self._head(), self.source_summary[:0].long()
        centre, (scale, *separation) = self.source_summary.tensor_split([len(layer.weights)])
        head = Head(layer.weights / scale, layer(centre))
        is_known, labelled = torch.ones_like(head.bias, dtype=torch.bool), Labelled(centre.expand(0, -1), no_labels)
        return SourceHead(centre, scale, head, Separation(*separation), is_known, labelled)

    def use_head(self, head: Head, target: Tensor) -> None:
        """Predicts with `head` from now on. `target` are the standardised features of the clips that it is for."""
        source = self.source_head()
        for layer in self.last_layers:
            layer.weight.copy_(source.scale * head.weights.T)
            layer.bias.copy_(head(source.standardised(torch.zeros_like(source.centre))))

    def _head(self) -> Head:
        """The last layer, with logits that sum to 0."""
        weights, biases = zip(*((layer.weight.T, layer.bias) for layer in self.last_layers), strict=True)
        means = torch.stack(weights).mean(0), torch.stack(biases).mean(0)
        return Head(*(each - each.mean(-1, keepdim=True) for each in means))
