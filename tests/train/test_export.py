import json
import re
import shutil
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from support.commands import acan, spawn, train
from support.reference import ROOT
from support.videos import pictures, write_video

import acan_train
from acan_data import paired_loader
from acan_train import load_model
from acan_train.encoders.small import SmallEncoder
from acan_train.encoders.vjepa_pooled import PooledVJEPA
from acan_train.models.saving import read_model

SNIPPET = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.DOTALL)[-1]
WITHOUT_TORCH = "import sys; sys.modules['torch'] = sys.modules['acan_train'] = None\n"


@pytest.fixture
def small_default(toy_data, tmp_path):
    """The default's levelling, pooling and head, on one layer of V-JEPA 2 beside a backbone of another size."""
    (tmp_path / "small.yaml").write_text(
        "extends: default\nweights: none\nencoder_options: {layer: 1}\nbeside: [{encoder: small, weights: none}]\n"
    )
    return train(toy_data, tmp_path / "run", "--recipe", tmp_path / "small.yaml", "--precision", "fp32", steps=False)


@pytest.fixture
def several_clips(toy_data, tmp_path):
    return train(toy_data, tmp_path / "run", "--method", "sava", "--encoder", "timm/test_resnet", "--weights", "none")


@pytest.mark.parametrize("run", ["toy_run", "small_default", "several_clips"])
def test_onnx_runtime_alone_gives_the_models_predictions(request, run, toy_data, toy_videos, tmp_path):
    run, out = request.getfixturevalue(run), tmp_path / "exported"
    acan("export", run, "--out", out)
    model, session = load_model(run), onnxruntime.InferenceSession(out / "model.onnx")
    shape = model.config.shape
    clips = next(
        paired_loader(toy_data, "day", "night", batch_size=5, frames=shape.frames * shape.parts, size=shape.size)
    ).target
    for batch in (clips[:1], clips):
        probabilities, unfamiliarity = session.run(None, {"clips": batch.contiguous().numpy()})
        with torch.no_grad():
            answers = model.answers(model.from_pixels(batch), 1)
        np.testing.assert_allclose(probabilities, answers.probabilities, atol=2e-3)
        np.testing.assert_allclose(unfamiliarity, model.unfamiliarity(answers.features), atol=2e-3)
    for video in (min(toy_videos.glob("night/test/*/*")), write_video(tmp_path / "hd.mp4", pictures(9, 600, 800))):
        printed = spawn(sys.executable, "-c", WITHOUT_TORCH + SNIPPET, out, video)
        assert json.loads(printed) == pytest.approx(model.predict(video).probabilities, abs=0.02)
    nodes = onnx.load(out / "model.onnx").graph.node
    assert {node.op_type for node in nodes if "clips" in node.input} <= {"Cast", "Shape"}
    assert "Resize" not in {node.op_type for node in nodes}
    assert not (out / "NOTICE.md").exists()
    assert str(ROOT).encode() not in (out / "model.onnx").read_bytes()


def test_frozen_encoders_are_exported_in_int8_unless_float32_is_asked_for(toy_data, tmp_path):
    keys = {"weights": "none", "encoder": "vjepa2", "encoder_options": {"layer": 2}, "beside": [], "size": 32}
    run = acan_train.train(toy_data, "day", "night", tmp_path / "run", **keys, workers=0)
    clips = next(paired_loader(toy_data, "day", "night", batch_size=3, frames=16, size=32)).target.contiguous()
    with torch.no_grad():
        expected = read_model(run.path / "model", exact=True).eval()(clips).softmax(1).numpy()
    sizes, errors = {}, {}
    for flag, precision in {"auto": "int8", "fp32": "fp32"}.items():
        acan("export", run.path, "--out", tmp_path / flag, "--precision", flag)
        assert json.loads((tmp_path / flag / "model.json").read_text())["precision"] == precision
        found = onnxruntime.InferenceSession(tmp_path / flag / "model.onnx").run(None, {"clips": clips.numpy()})[0]
        assert {node.domain for node in onnx.load(tmp_path / flag / "model.onnx").graph.node} == {""}
        sizes[precision], errors[precision] = (
            (tmp_path / flag / "model.onnx").stat().st_size,
            abs(found - expected).max(),
        )
    assert sizes["int8"] < 0.35 * sizes["fp32"] and errors["fp32"] < 2e-3 and errors["int8"] < 0.1


def test_an_export_of_an_earlier_model_carries_the_notice_of_its_weights(toy_run, tmp_path, monkeypatch):
    monkeypatch.setattr(SmallEncoder, "credit", PooledVJEPA.credit)
    config = shutil.copytree(toy_run / "model", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"pretrained": None}))
    acan("export", tmp_path / "model", "--out", tmp_path / "out")
    assert "Copyright (c) Meta" in (notice := (tmp_path / "out/NOTICE.md").read_text())
    assert onnx.load(tmp_path / "out/model.onnx").doc_string == notice
