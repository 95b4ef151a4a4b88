"""A linear layer in 8-bit integers, which an x86 processor multiplies at least twice as fast as floats."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_BLOCK = 32
_LARGEST_WEIGHT, _LARGEST_INPUT, _ZERO = 63, 127, 128
"""Weights get 7 bits, because without VNNI the sum of two products must fit in 16."""
_TINY = 1e-20


class Rounded(NamedTuple):
    """Rotated rows as integers, and the factor for each row that restores its size."""

    integers: Tensor
    scales: Tensor


class IntegerLinear(nn.Module):
    """Each token and each output has a scale of its own, so it needs no calibration.

    A transformer has a few channels that are far larger than the others, and would use up the 8 bits. So inputs and
    weights are both rotated first, which spreads those channels out and leaves the products as they were.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.rotation = _hadamard(_BLOCK)
        weight, scales = self.scaled(layer.weight.detach(), _LARGEST_WEIGHT)
        self.bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias
        self.scales = scales.flatten()
        self.keep(weight.round_().to(torch.int8))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.of_rounded(self.rounded(inputs))

    def scaled(self, rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
        """Rotated rows whose values reach `largest`, and what each was divided by."""
        rows = (rows.reshape(-1, _BLOCK) @ self.rotation).view(rows.shape)
        scales = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp(min=_TINY) / largest
        return rows.mul_(1 / scales), scales

    def keep(self, weight: Tensor) -> None:
        raise NotImplementedError

    def rounded(self, inputs: Tensor) -> Rounded:
        raise NotImplementedError

    def of_rounded(self, inputs: Rounded) -> Tensor:
        raise NotImplementedError


class Int8Linear(IntegerLinear):
    """For PyTorch on an x86 processor."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self.weight = layer.weight

    def forward(self, inputs: Tensor) -> Tensor:
        return _AsIfUnrounded.apply(inputs, self)

    def keep(self, weight: Tensor) -> None:
        # torch._int_mm would be the plainer call, but without VNNI it is 30 times slower than float32.
        self.packed, self.zeros = torch.ops.onednn.qlinear_prepack(weight, None), torch.zeros(len(weight)).long()

    def rounded(self, inputs: Tensor) -> Rounded:
        tokens, scales = self.scaled(inputs, _LARGEST_INPUT)
        return Rounded(torch.from_numpy(tokens.add_(_ZERO + 0.5).numpy().astype("uint8")), scales)  # torch's is slower.

    def of_rounded(self, inputs: Rounded) -> Tensor:
        tokens = inputs.integers.flatten(0, -2)
        products = torch.ops.onednn.qlinear_pointwise(
            tokens, 1.0, _ZERO, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.unflatten(0, inputs.integers.shape[:-1]).mul_(inputs.scales).add_(self.bias)


class OnnxInt8Linear(IntegerLinear):
    """The same arithmetic as ONNX operators. It can only be exported."""

    def keep(self, weight: Tensor) -> None:
        self.register_buffer("integers", weight.T.contiguous())
        self.register_buffer("zero", torch.tensor(_ZERO, dtype=torch.uint8))

    def rounded(self, inputs: Tensor) -> Rounded:
        tokens, scales = self.scaled(inputs, _LARGEST_INPUT)
        operands = tokens, torch.ones(()), self.get_buffer("zero")
        return Rounded(
            torch.onnx.ops.symbolic("QuantizeLinear", operands, dtype=torch.uint8, shape=tokens.shape), scales
        )

    def of_rounded(self, inputs: Rounded) -> Tensor:
        operands = inputs.integers, self.get_buffer("integers"), self.get_buffer("zero")
        shape = *inputs.integers.shape[:-1], len(self.scales)
        products = torch.onnx.ops.symbolic("MatMulInteger", operands, dtype=torch.int32, shape=shape)
        return products.float() * self.scales * inputs.scales + self.bias


def each_of(layers: Sequence[nn.Module], inputs: Tensor) -> list[Tensor]:
    """Each layer's output for the same inputs. Layers in integers round those only once."""
    in_integers = [layer for layer in layers if isinstance(layer, IntegerLinear)]
    if len(in_integers) < len(layers) or inputs.requires_grad:
        return [layer(inputs) for layer in layers]
    rounded = in_integers[0].rounded(inputs)
    return [layer.of_rounded(rounded) for layer in in_integers]


class _AsIfUnrounded(torch.autograd.Function):
    """Rounding has no gradient, so a report's heat maps get that of the layer in floats."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: Int8Linear) -> Tensor:
        context.weight = layer.weight
        return layer.of_rounded(layer.rounded(inputs))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weight, None


def _hadamard(size: int) -> Tensor:
    """An orthogonal matrix whose values all have the same magnitude."""
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5
    return pair if size == 2 else torch.kron(pair, _hadamard(size // 2))
