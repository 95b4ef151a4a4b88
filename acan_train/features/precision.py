"""A frozen encoder in a narrower number format. The encoder itself stays in float32, to be saved and exported."""

import copy
from weakref import WeakKeyDictionary

import torch
from torch import nn

from acan_train.encoders import Encoder
from acan_train.encoders.int8 import Int8Linear

_copies = WeakKeyDictionary[Encoder, dict[tuple[torch.device, torch.dtype], Encoder]]()
"""Kept outside the model, because packed weights can be neither pickled nor copied."""


def in_precision(network: Encoder, dtype: torch.dtype) -> Encoder:
    """A copy whose quantisable layers are converted once, and not on every call. It shares all other weights."""
    copies, key = _copies.setdefault(network, {}), (next(network.parameters()).device, dtype)
    if dtype != torch.float32 and key not in copies and (layers := network.quantisable_layers()):
        shared = {id(parameter): parameter for parameter in network.parameters()}
        copies[key] = copy.deepcopy(network, shared | {id(layer): _converted(layer, dtype) for layer in layers})
    return copies.get(key, network)


def _converted(layer: nn.Linear, dtype: torch.dtype) -> nn.Module:
    return Int8Linear(layer) if dtype == torch.int8 else copy.deepcopy(layer).to(dtype)
