"""A frozen encoder in a narrower number format. The encoder itself stays in float32, to be saved and exported."""

import copy
from weakref import WeakKeyDictionary

import torch
from torch import nn

from acan_train.encoders import Encoder
from acan_train.encoders.int8 import Int8Linear

_copies = WeakKeyDictionary[Encoder, dict[tuple[torch.device, torch.dtype], Encoder]]()
"""Kept outside the model, because packed weights can be neither pickled nor copied."""


def quickened(network: Encoder, dtype: torch.dtype) -> Encoder:
    """A copy whose narrowable layers are converted once, and not on every call. It shares all other weights."""
    if dtype == torch.float32 or not (layers := network.narrowable_layers()):
        return network
    copies, key = _copies.setdefault(network, {}), (layers[0].weight.device, dtype)
    if key not in copies:
        shared = {id(parameter): parameter for parameter in network.parameters()}
        copies[key] = copy.deepcopy(network, shared | {id(layer): _narrowed(layer, dtype) for layer in layers})
    return copies[key]


def _narrowed(layer: nn.Linear, dtype: torch.dtype) -> nn.Module:
    return Int8Linear(layer) if dtype == torch.int8 else copy.deepcopy(layer).to(dtype)
