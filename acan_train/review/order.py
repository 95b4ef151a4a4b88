"""Which clips to label first."""

import torch
from torch import Tensor


def labelling_order(features: Tensor, probabilities: Tensor, is_labelled: Tensor) -> list[int]:
    return torch.arange(len(features)).tolist()
