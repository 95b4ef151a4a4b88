"""Models of earlier formats, under today's names. They predict exactly as they did."""

import re
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize


def upgraded_config(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] == 1:
        stored["frozen"] = stored.pop("adapter", False)
    if stored["format_version"] < 3:
        stored["stride_by_time"] = False
        now_in_the_recipe = {"infomax": "classifier_only", "ridge": "adapt"}
        stored["method_options"].pop(now_in_the_recipe.get(stored["method"]), None)
    return stored


def upgraded_tensors(tensors: dict[str, Tensor], format_version: int, method: str) -> dict[str, Tensor]:
    if format_version == 1:  # It had one backbone, without a number.
        return {re.sub(r"^frozen\.", "frozen.0.", key): value for key, value in tensors.items()}
    added: dict[str, Tensor] = {}
    if format_version == 2 and (means := tensors.get("familiarity.means")) is not None:
        added |= {"familiarity.directions": normalize(means), "familiarity.best": torch.ones(())}
    if format_version == 2 and method == "ridge" and "method.weights" in tensors:
        added["method.source_weights"] = tensors["method.weights"].clone()  # Adapting changed only slope and bias.
    return tensors | added
