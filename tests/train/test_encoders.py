import json
import runpy
import subprocess
from dataclasses import replace
from fractions import Fraction

import pytest
import torch
from support.reference import SHARED, needs_shared
from torchvision.models import get_model, get_model_weights

from acan_data import AcanError
from acan_train import encoders
from acan_train.encoders import i3d
from acan_train.encoders.convolutions import prepare_convolutions


@needs_shared
@pytest.mark.parametrize("name", ["mfnet", "i3d"])
def test_an_encoder_computes_the_published_function(name, tmp_path):
    standin = runpy.run_path(str(SHARED / "encoders/standin.py"))
    facts = json.loads((SHARED / f"encoders/{name}.json").read_text())
    torch.save(standin["checkpoint"](facts), tmp_path / "weights.pth")
    with torch.no_grad():
        features = encoders.create(name, weights=tmp_path / "weights.pth").eval()(standin["probe_clip"]())
    assert list(features.tap.shape[1:]) == facts["expected"]["tap_shape"]
    for ours, key in ((features.pooled, "pooled"), (features.tap.mean(1), "tap_mean_over_channels")):
        torch.testing.assert_close(ours.flatten(), torch.tensor(facts["expected"][key]), rtol=1e-4, atol=1e-4)


@pytest.fixture(scope="module")
def tensors():
    return encoders.create("mfnet", weights="none").state_dict()


@pytest.mark.parametrize("prefix", ["", "module."])
@pytest.mark.parametrize("counters", [True, False])
def test_mfnet_accepts_each_form_of_its_checkpoint(tensors, tmp_path, prefix, counters):
    stored = {prefix + key: value for key, value in tensors.items() if counters or "num_batches" not in key}
    torch.save({"epoch": 3, "state_dict": stored}, tmp_path / "weights.pth")
    torch.testing.assert_close(encoders.create("mfnet", weights=tmp_path / "weights.pth").state_dict(), tensors)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tail.bn.bias": None}, "tail.bn.bias is missing"),
        ({"extra": torch.ones(1)}, "extra is unexpected"),
        ({"tail.bn.bias": torch.ones(2)}, "has shape"),
        ({"code": Fraction(1, 3)}, "more than tensors"),
    ],
)
def test_loading_is_strict(tensors, tmp_path, change, cause):
    torch.save({key: value for key, value in {**tensors, **change}.items() if value is not None}, tmp_path / "w.pth")
    with pytest.raises(AcanError, match=cause):
        encoders.create("mfnet", weights=tmp_path / "w.pth")


def test_missing_pretrained_weights_stop_and_say_where_to_get_them():
    with pytest.raises(AcanError, match=r"cypw/PyTorch-MFNet.*--weights none"):
        encoders.create("mfnet")


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_bf16_gradients_are_right_on_clips_shorter_than_the_kernel(frames):
    torch.manual_seed(0)
    layer, clips = torch.nn.Conv3d(96, 96, 3, padding=1, groups=16), torch.randn(2, 96, frames, 12, 12)
    (truth,) = torch.autograd.grad(layer(clips).square().sum(), layer.weight)
    prepare_convolutions(layer)
    for _ in range(5):
        torch.full((3_000_000,), 1e30)  # Fills freed memory, so that a read out of bounds shows.
        with torch.autocast("cpu", torch.bfloat16):
            (gradient,) = torch.autograd.grad(layer(clips).float().square().sum(), layer.weight)
        assert (gradient - truth).norm() < 0.05 * truth.norm()


def test_i3ds_weights_are_downloaded_and_checked(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    published = encoders.create("i3d", "none").state_dict()
    torch.save({**published, "logits.conv3d.bias": torch.zeros(400)}, tmp_path / "served.pt")
    mirror.files["rgb_imagenet.pt"] = (tmp_path / "served.pt").read_bytes()
    with pytest.raises(AcanError, match="wrong checksum"):
        encoders.create("i3d")
    blob = subprocess.check_output(["git", "hash-object", tmp_path / "served.pt"], text=True).strip()
    monkeypatch.setattr(i3d, "WEIGHTS", replace(i3d.WEIGHTS, digest=blob))
    torch.testing.assert_close(encoders.create("i3d").state_dict(), published)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("convnext_atto", {}),
        ("densenet121", {}),
        ("vit_tiny_patch16_224", {"image_size": 64}),
        ("swin_tiny_patch4_window7_224", {"image_size": 64}),
    ],
)
def test_timm_models_of_every_build_give_a_map_for_each_frame(name, options):
    encoder = encoders.create(f"timm/{name}", "none", **options)
    features = encoder(torch.randn(2, 3, 3, 64, 64))
    assert features.pooled.shape == (2, encoder.spec.pooled_width)
    assert features.tap.shape == (2, encoder.spec.tap_width, 3, 4, 4)


@pytest.mark.parametrize("variant", ["hf-hub:owner/model", "local-dir:/", "resnet18.no_such_tag", "nonet"])
def test_timm_takes_only_its_own_names(variant):
    with pytest.raises(AcanError, match="timm"):
        encoders.create("timm", "none", variant=variant)


@pytest.mark.parametrize(("name", "size"), [("mc3_18", 32), ("s3d", 64), ("swin3d_t", 64), ("mvit_v2_s", 224)])
def test_torchvision_models_load_their_published_file_and_compute_its_features(name, size, tmp_path, monkeypatch):
    """A stand-in in the download cache takes the place of the real file."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    original, clips = get_model(name).eval(), torch.randn(1, 3, 16, size, size)
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(original.state_dict(), tmp_path / "hub/checkpoints" / get_model_weights(name).DEFAULT.url.split("/")[-1])
    encoder = encoders.create(f"torchvision/{name}").eval()
    with torch.no_grad():
        features = encoder(clips)
        if name == "s3d":
            torch.testing.assert_close(features.pooled, original.features(clips).mean((2, 3, 4)))
        else:
            torch.testing.assert_close(
                (original.fc if name == "mc3_18" else original.head)(features.pooled), original(clips)
            )
    assert features.pooled.shape == (1, encoder.spec.pooled_width)
    assert features.tap.shape[1] == encoder.spec.tap_width
    assert features.tap.shape[3] == features.tap.shape[4] <= size // 8
