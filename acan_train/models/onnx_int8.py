"""The arithmetic of `Int8Linear`, as ONNX operators.

Each layer is exported as one node, and written out only afterwards, because the exporter's time grows with the nodes.
"""

from typing import Any

import onnx.parser
import onnx_ir
import torch
from onnx_ir.passes.common import InlinePass
from torch import Tensor, nn

from acan_train.encoders.int8 import BLOCK, LARGEST_INPUT, TINY, ZERO, hadamard, in_integers
from acan_train.models.model import Model

_FUNCTION = f"""
Int8Linear (inputs, rotation, integers, scales, bias) => (outputs) {{
    in_blocks = Constant <value_ints = [-1, {BLOCK}]> ()
    last_axis = Constant <value_ints = [-1]> ()
    largest = Constant <value_float = {LARGEST_INPUT}.0> ()
    tiny = Constant <value_float = {TINY}> ()
    one = Constant <value_float = 1.0> ()
    zero = Constant <value = uint8 {{{ZERO}}}> ()
    shape = Shape (inputs)
    blocks = Reshape (inputs, in_blocks)
    rotated_blocks = MatMul (blocks, rotation)
    rotated = Reshape (rotated_blocks, shape)
    sizes = Abs (rotated)
    peaks = ReduceMax (sizes, last_axis)
    positive_peaks = Max (peaks, tiny)
    token_scales = Div (positive_peaks, largest)
    scaled = Div (rotated, token_scales)
    rounded = QuantizeLinear (scaled, one, zero)
    products = MatMulInteger (rounded, integers, zero)
    floats = Cast <to = 1> (products)
    by_output = Mul (floats, scales)
    by_token = Mul (by_output, token_scales)
    outputs = Add (by_token, bias)
}}"""


class _Placeholder(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        integers, scales, bias = in_integers(layer)
        self.operands = nn.ParameterList([hadamard(BLOCK), scales, bias]).requires_grad_(False)
        self.register_buffer("integers", integers.T.contiguous())

    def forward(self, inputs: Tensor) -> Tensor:
        rotation, scales, bias = self.operands
        operands, shape = (
            (inputs, rotation, self.get_buffer("integers"), scales, bias),
            (*inputs.shape[:-1], len(scales)),
        )
        return torch.onnx.ops.symbolic("acan::Int8Linear", operands, dtype=torch.float32, shape=shape, version=1)


def turn_to_integers(model: Model) -> bool:
    """Readies the layers of its frozen encoders that may run in int8 for export. Returns whether there are any."""
    networks = model.frozen.networks if model.frozen else []
    layers = {layer for network in networks for layer in network.quantisable_layers()}
    for name, layer in list(model.named_modules(remove_duplicate=False)):
        if isinstance(layer, nn.Linear) and layer in layers:
            model.set_submodule(name, _Placeholder(layer))
    for parameter in model.parameters() if layers else ():
        parameter.data = parameter.data.clone()  # Or the last of them would keep the float weights' file in memory.
    return bool(layers)


def write_out_integer_layers(exported: Any) -> None:
    """Replaces each placeholder in an exported model by standard operators."""
    header = f'<domain: "acan", opset_import: ["": {exported.opset_imports[""]}]>'
    function = onnx_ir.serde.deserialize_function(onnx.parser.parse_function(header + _FUNCTION))
    exported.functions[function.identifier()] = function
    InlinePass()(exported)
    exported.functions.pop(function.identifier(), None)
    exported.opset_imports.pop("acan", None)
