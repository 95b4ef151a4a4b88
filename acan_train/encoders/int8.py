"""A linear layer in 8-bit integers, which an x86 processor multiplies at least twice as fast as floats."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

BLOCK = 32
_LARGEST_WEIGHT, LARGEST_INPUT, ZERO = 63, 127, 128
"""Weights get 7 bits, because without VNNI the sum of two products must fit in 16."""
TINY = 1e-20
BETWEEN_LAYERS = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
"""The number format of the products that stay in floats: the rotation of the inputs, and attention."""


class Rounded(NamedTuple):
    """Rotated rows as integers, and the factor for each row that restores its size."""

    integers: Tensor
    scales: Tensor


class Int8Linear(nn.Module):
    """Each token and each output has a scale of its own, so it needs no calibration.

    A transformer has a few channels that are far larger than the others, and would use up the 8 bits. So inputs and
    weights are both rotated first, which spreads those channels out and leaves the products as they were.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        integers, self.scales, self.bias = in_integers(layer)
        # torch._int_mm would be the plainer call, but without VNNI it is 30 times slower than float32.
        self.packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self.weight, self.zeros = layer.weight, torch.zeros(len(integers), dtype=torch.long)

    def forward(self, inputs: Tensor) -> Tensor:
        return _AsIfUnrounded.apply(inputs, self)

    def of_rounded(self, inputs: Rounded) -> Tensor:
        tokens = inputs.integers.flatten(0, -2)
        products = torch.ops.onednn.qlinear_pointwise(
            tokens, 1.0, ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        products = products.unflatten(0, inputs.integers.shape[:-1])
        return torch.addcmul(self.bias, products, inputs.scales, out=products)


def in_integers(layer: nn.Linear) -> tuple[Tensor, Tensor, Tensor]:
    """A layer's rotated weights in int8, the scale of each output, and its bias."""
    weight, scales = _scaled(layer.weight.detach(), _LARGEST_WEIGHT, torch.float32)
    return (
        weight.round_().to(torch.int8),
        scales.flatten(),
        torch.zeros(len(weight)) if layer.bias is None else layer.bias,
    )


def each_of(layers: Sequence[nn.Module], inputs: Tensor) -> list[Tensor]:
    """An attention's queries, keys and values for the same inputs. Layers in integers round those only once."""
    integer_layers = [layer for layer in layers if isinstance(layer, Int8Linear)]
    if len(integer_layers) < len(layers) or inputs.requires_grad:
        return [layer(inputs) for layer in layers]
    rounded = _rounded(inputs)
    return [layer.of_rounded(rounded).to(BETWEEN_LAYERS) for layer in integer_layers]


def _rounded(inputs: Tensor) -> Rounded:
    tokens, scales = _scaled(inputs, LARGEST_INPUT, BETWEEN_LAYERS)
    return Rounded(torch.from_numpy(tokens.add_(ZERO + 0.5).numpy().astype("uint8")), scales)  # torch's cast is slower.


def _scaled(rows: Tensor, largest: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Rotated rows whose values reach `largest`, and what each was divided by."""
    rows = (rows.to(dtype).reshape(-1, BLOCK) @ hadamard(BLOCK).to(dtype)).view(rows.shape).float()
    scales = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp(min=TINY) / largest
    return rows.mul_(1 / scales), scales


class _AsIfUnrounded(torch.autograd.Function):
    """Rounding has no gradient, so a report's heat maps get that of the layer in floats."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: Int8Linear) -> Tensor:
        context.weight = layer.weight
        return layer.of_rounded(_rounded(inputs))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weight, None


@cache
def hadamard(size: int) -> Tensor:
    """An orthogonal matrix whose values all have the same magnitude."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]], dtype=torch.float32, device="cpu") / 2**0.5
    return pair if size == 2 else torch.kron(pair, hadamard(size // 2))
