import copy
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import acan_train
from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_train import encoders
from acan_train.encoders.int8 import Int8Linear, each_of
from acan_train.features import backbones
from acan_train.reports.probes import activation_map
from acan_train.runs.migrations import config_to_resume_with

pytestmark = pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="int8 is for x86 processors")
SMALL = {"weights": "none", "encoder_options": {"layer": 1}, "size": 32, "frames": 4, "encoder": "vjepa2", "beside": []}


@pytest.fixture(autouse=True)
def also_with_amx(monkeypatch):
    monkeypatch.setattr(backbones, "is_fastest_in_int8", lambda device: device.type == "cpu")
    with torch.no_grad():
        yield


def error_of(layer, inputs):
    """For each token, as a share of its product."""
    return (Int8Linear(layer)(inputs) - layer(inputs)).norm(dim=-1) / (inputs @ layer.weight.T).norm(dim=-1)


@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 9), st.booleans())
def test_each_token_is_nearly_exact_whatever_its_size(seed, blocks, tokens, has_bias):
    torch.manual_seed(seed)
    inputs = torch.randn(2, tokens, 32 * blocks) * 10 ** (6 * torch.rand(2, tokens, 1) - 3)
    assert error_of(nn.Linear(32 * blocks, 70, has_bias), inputs).max() < 0.025


def test_layers_that_share_their_rounding_give_what_each_gives_alone():
    layers, inputs = [Int8Linear(nn.Linear(64, width)) for width in (8, 40)], torch.randn(2, 5, 64)
    for shared, layer in zip(each_of(layers, inputs), layers, strict=True):
        assert shared.equal(layer(inputs).to(shared.dtype))


def test_a_huge_channel_does_not_drown_the_others():
    torch.manual_seed(0)
    layer, inputs = nn.Linear(256, 64), torch.randn(50, 256)
    inputs[:, 3], layer.weight[:, 3] = 100, 0
    assert error_of(layer, inputs).mean() < 0.1  # Unrotated, it is 0.23.


def test_the_largest_values_do_not_overflow_and_zeros_give_the_bias():
    layer, inputs = nn.Linear(64, 2), torch.zeros(2, 64)
    layer.weight.zero_()[0, ::32] = inputs[0, ::32] = 1  # Rotated, all their values are the largest.
    torch.testing.assert_close(Int8Linear(layer)(inputs), layer(inputs), rtol=1e-3, atol=1e-5)


def test_a_clips_row_is_near_the_exact_one_whatever_its_batch_and_is_stored_apart():
    network, clips = encoders.create("vjepa2", "none", layer=1), torch.randint(256, (3, 3, 4, 32, 32)).byte()
    config = backbones.BackboneConfig(encoder="vjepa2", encoder_options={}, frames=4, size=32)
    exact, quick = (backbones.Backbones([network], [config], exact, int8=True) for exact in (True, False))
    rows = quick(clips, "clip", False)[0]
    assert 0 < (exact(clips, "clip", False)[0] - rows).abs().max() < 0.1
    assert rows[1:2].equal(quick(clips[1:2], "clip", False)[0])
    assert exact.identity(0, "clip") != quick.identity(0, "clip")
    assert all(
        rows.equal(each(clips, "clip", False)[0]) for each in (copy.deepcopy(quick), pickle.loads(pickle.dumps(quick)))
    )


def test_only_a_new_run_that_leaves_the_precision_open_uses_it(toy_data, tmp_path):
    def trained(precision):
        run = acan_train.train(toy_data, "day", "night", tmp_path / precision, precision=precision, **SMALL)
        return acan_train.load_model(run)

    model = trained("auto")
    assert trained("bf16").frozen.dtype_of(0) != torch.int8 == model.frozen.dtype_of(0)
    assert all(tensor.dtype == torch.float32 for tensor in model.frozen.state_dict().values())
    assert not config_to_resume_with(model.config, format_version=2).int8


def test_the_gradient_is_that_of_the_layer_in_floats():
    layer, inputs, outer = nn.Linear(64, 5), torch.randn(2, 3, 64, requires_grad=True), torch.randn(2, 3, 5)
    with torch.enable_grad():
        exact, quick = (torch.autograd.grad(each(inputs), inputs, outer) for each in (layer, Int8Linear(layer)))
    torch.testing.assert_close(quick, exact)


@pytest.mark.parametrize("precision", ["auto", "bf16"])
def test_a_reports_heat_map_is_near_the_exact_one(toy_data, tmp_path, monkeypatch, precision):
    monkeypatch.setattr(backbones, "fastest_precision", lambda device: "bf16")
    acan_train.train(toy_data, "day", "night", tmp_path, precision=precision, **SMALL)
    model = acan_train.load_model(tmp_path)
    clips = Clips(open_dataset(toy_data).split("day", "train"), model.config.shape)
    with torch.enable_grad():
        quick, model.frozen.exact = activation_map(model, clips, 0).heat, True
        exact = activation_map(model, clips, 0).heat
    assert 0 < abs(quick - exact).max() < 0.2 * exact.max()
