"""The tensors of a model of an earlier format, under today's names. It predicts exactly as it did."""

import re

import torch
from torch import Tensor
from torch.nn.functional import normalize

from acan_train.models.config import ModelConfig


def upgraded_tensors(tensors: dict[str, Tensor], config: ModelConfig) -> dict[str, Tensor]:
    if config.format_version == 1:  # It had one backbone, without a number.
        return {re.sub(r"^frozen\.", "frozen.0.", key): value for key, value in tensors.items()}
    added: dict[str, Tensor] = {}
    if config.format_version == 2 and (means := tensors.get("familiarity.means")) is not None:
        added |= {"familiarity.directions": normalize(means), "familiarity.best": torch.ones(())}
    if config.format_version == 2 and config.method == "ridge" and "method.weights" in tensors:
        weights = tensors["method.weights"]  # Its adaptation changed only the slope and the bias.
        added |= {"method.source_weights": weights.clone(), "method.labelled_rows": weights.T[:0]}
        added |= {"method.labelled_labels": torch.zeros(0, dtype=torch.long)}
    return tensors | added
