"""A linear layer in 8-bit integers, which an x86 processor multiplies at least twice as fast as floats."""

from typing import Any

import torch
from torch import Tensor, nn

_BLOCK = 32
_LARGEST_WEIGHT, _LARGEST_INPUT, _ZERO = 63, 127, 128
"""Weights get 7 bits, because without VNNI the sum of two products must fit in 16."""
_TINY = 1e-20


class Int8Linear(nn.Module):
    """Each token and each output has a scale of its own, so it needs no calibration.

    A transformer has a few channels that are far larger than the others, and would use up the 8 bits. So inputs and
    weights are both rotated first, which spreads those channels out and leaves the products as they were.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.rotation = _hadamard(_BLOCK)
        weight, scales = self._scaled(layer.weight, _LARGEST_WEIGHT)
        # torch._int_mm would be the plainer call, but without VNNI it is 30 times slower than float32.
        self.packed = torch.ops.onednn.qlinear_prepack(weight.round_().to(torch.int8), None)
        self.scales, self.zeros = scales.flatten(), torch.zeros(len(weight), dtype=torch.long)
        self.bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias
        self.weight = layer.weight

    def forward(self, inputs: Tensor) -> Tensor:
        return _AsIfUnrounded.apply(inputs, self)

    def in_integers(self, inputs: Tensor) -> Tensor:
        tokens, scales = self._scaled(inputs.flatten(0, -2), _LARGEST_INPUT)
        integers = torch.from_numpy(tokens.add_(_ZERO + 0.5).numpy().astype("uint8"))  # torch's cast is far slower.
        products = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(scales).add_(self.bias).unflatten(0, inputs.shape[:-1])

    def _scaled(self, rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
        """Rotated rows whose values reach `largest`, and what each was divided by."""
        rows = (rows.reshape(-1, _BLOCK) @ self.rotation).view(rows.shape)
        scales = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=_TINY) / largest
        return rows.mul_(1 / scales), scales


class _AsIfUnrounded(torch.autograd.Function):
    """Rounding has no gradient, so a report's heat maps get that of the layer in floats."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: Int8Linear) -> Tensor:
        context.weight = layer.weight
        return layer.in_integers(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weight, None


def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix whose values all have the same magnitude."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    return pair if size == 2 else torch.kron(pair, _hadamard(size // 2))
