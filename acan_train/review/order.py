"""Which clips to label first: those that stand for the most doubtful ones which no label is near yet."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_CHOSEN_WITH_CARE, _MOST_STOOD_FOR = 200, 2000


def directions(features: Tensor, emphasis: Tensor) -> Tensor:
    return normalize((features - features.mean(0)) / features.std(0, correction=0).clamp(min=1e-6) * emphasis)


def labelling_order(features: Tensor, emphasis: Tensor, probabilities: Tensor, is_labelled: Tensor) -> list[int]:
    """A greedy cover by cosine, in which a clip weighs more the closer its two likeliest classes are.

    After the first few hundred come the others by that doubt alone, and those already labelled come last.
    """
    points = directions(features, emphasis)
    first, second = probabilities.topk(2).values.T
    doubt, is_free = 1 - (first - second), ~is_labelled
    likeness = (points @ points[:_MOST_STOOD_FOR].T).clamp(min=0)  # A split is stored shuffled, so these are a sample.
    covered, chosen = (likeness * is_labelled[:, None]).amax(0), []
    for _ in range(min(_CHOSEN_WITH_CARE, int(is_free.sum()))):
        gains = (likeness - covered).clamp_(min=0) @ doubt[:_MOST_STOOD_FOR]
        chosen.append(best := int(gains.masked_fill(~is_free, -1).argmax()))
        covered, is_free[best] = torch.maximum(covered, likeness[best]), False
    by_doubt = doubt.argsort(descending=True, stable=True)
    return [*chosen, *by_doubt[is_free[by_doubt]].tolist(), *by_doubt[is_labelled[by_doubt]].tolist()]
