"""A model as ONNX, with all that a program needs to feed it."""

import gc
import json
import logging
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_data.system.ownership import Outputs
from acan_data.video.pieces import MOST_FRAMES
from acan_train.models.building import ready_on
from acan_train.models.config import ModelConfig
from acan_train.models.folder import NOTICES
from acan_train.models.model import Model
from acan_train.models.notices import notices_for
from acan_train.models.onnx_int8 import turn_to_integers, write_out_integer_layers
from acan_train.models.saving import read_model

FORMAT_VERSION = 2
_MOST_BYTES = 2**31 - 2**26
"""Protobuf's limit on one file, less room for the graph."""
_TOLERANCE, _TOLERANCE_IN_INT8 = 0.02, 0.25
"""In int8, the probabilities of real clips differed by up to 0.09."""


class _Whole(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, clips: Tensor) -> tuple[Tensor, ...]:
        model, clips = self.model, clips.float()  # TensorRT takes uint8 only into a cast.
        probabilities, features = model.outputs(model.from_pixels(clips), views=1)
        return (probabilities, model.familiarity(features)) if model.familiarity else (probabilities,)


def export_model(folder: Path, out: Path, precision: Literal["auto", "fp32"] = "auto") -> list[Path]:
    """Nothing is written unless ONNX Runtime gives what the model gives."""
    network, description, outputs = out / "model.onnx", out / "model.json", Outputs(out)
    outputs.claim([network, description, out / NOTICES])
    model = ready_on("cpu", read_model(folder, exact=True)).requires_grad_(False)  # Few runtimes have bf16.
    config, notices = model.config, notices_for(model.credits) if model.credits else ""
    shape = config.shape
    sides = 3, 3, shape.parts * shape.frames, shape.size, shape.size
    clips = torch.randint(256, sides, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    expected = (whole := _Whole(model).eval())(clips[:1])
    names = ["probabilities", "unfamiliarity"][: len(expected)]
    in_int8 = precision == "auto" and config.int8 and turn_to_integers(model)
    if sum(tensor.nbytes for tensor in model.state_dict().values()) > _MOST_BYTES:
        raise AcanError("This model is past the limit of 2 GB that one ONNX file has.")
    with outputs.writing(network) as path:
        _write_onnx(whole, clips[1:], names, notices, path)
        del model, whole  # Their weights take gigabytes, and so does the session.
        gc.collect()
        found = onnxruntime.InferenceSession(path).run(None, {"clips": clips[:1].numpy()})
        if not np.allclose(found[0], expected[0], rtol=0, atol=_TOLERANCE_IN_INT8 if in_int8 else _TOLERANCE):
            mismatch = f"ONNX Runtime gives {found[0][0]} where this model gives {expected[0][0].numpy()}."
            raise AcanError(f"{mismatch} Try --precision fp32." if in_int8 else mismatch)
    described = _described(config, names) | {"precision": "int8" if in_int8 else "fp32"}
    outputs.write(description, json.dumps(described, indent=2, ensure_ascii=False) + "\n")
    if notices:
        outputs.write(out / NOTICES, notices)
    return [network, description, *[out / NOTICES] * bool(notices)]


def _write_onnx(whole: nn.Module, clips: Tensor, names: list[str], notices: str, path: Path) -> None:
    for talkative in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                whole,
                (clips,),
                input_names=["clips"],
                output_names=names,
                dynamic_shapes=({0: "batch"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise AcanError(f"This model cannot be written as ONNX: {error.__cause__ or error}") from None
    assert program is not None
    write_out_integer_layers(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the user's folders in them.
    program.model.doc_string = notices  # The file is often passed on alone.
    path.write_bytes(program.model_proto.SerializeToString())


def _described(config: ModelConfig, outputs: list[str]) -> dict[str, Any]:
    """docs/deploying.md describes each key."""
    shape, scaling = config.shape, config.scaling
    return {
        "format_version": FORMAT_VERSION,
        "classes": config.classes,
        "input": {"name": "clips", "dtype": "uint8", "shape": ["B", 3, shape.parts * shape.frames, *[shape.size] * 2]},
        "outputs": outputs,
        **vars(shape),
        "views": config.test_clips,
        "short_side_before_framing": shape.short_side,
        "large_videos": {"from_short_side": scaling.kept_up_to, "to_short_side": scaling.short_side},
        "most_frames": MOST_FRAMES,
        "skips_stillness": config.skips_stillness,
        "windows": config.windows.model_dump(),
    }
