"""Published weights from the Hub, about 2.2 GB. Runs where CI is set, as `.ci/run` sets it."""

import csv
import os
import shutil
import sys

import pytest
from support.commands import BIN, acan, spawn
from support.reference import ROOT, SHARED, needs_shared

pytestmark = pytest.mark.skipif("CI" not in os.environ, reason="downloads published weights; set CI=true to run it")

SAME_FEATURES = """
import timm, torch, transformers
from acan_train import encoders
torch.set_grad_enabled(False)
clips = torch.randn(1, 3, 8, 224, 224)
whole = transformers.XCLIPModel.from_pretrained("microsoft/xclip-base-patch32")
theirs = whole.get_video_features(clips.transpose(1, 2))
torch.testing.assert_close(encoders.create("xclip").eval()(clips).pooled, theirs.pooler_output, rtol=1e-4, atol=1e-4)
through_transformers = encoders.create("hf/microsoft/xclip-base-patch32").eval()
torch.testing.assert_close(through_transformers(clips).pooled, theirs.pooler_output)
theirs = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()(clips[0].transpose(0, 1)).mean(0)
torch.testing.assert_close(encoders.create("timm/resnet18.a1_in1k").eval()(clips).pooled[0], theirs)
name, clips = "facebook/vjepa2-vitl-fpc16-256-ssv2", torch.randn(1, 3, 4, 48, 48)
revision = encoders.weights.HUB_REVISIONS[name]
whole = transformers.VJEPA2ForVideoClassification.from_pretrained(name, revision=revision, crop_size=48).eval()
ours, network = encoders.create("vjepa2-ssv2", keep=1), whole.vjepa2.encoder
theirs = whole.pooler(network(clips.transpose(1, 2)).last_hidden_state)
torch.testing.assert_close(ours(clips).pooled[:, -1024:], theirs, rtol=1e-3, atol=1e-3)
through_transformers = encoders.create(f"hf/{name}@{revision}", architecture=whole.config.to_dict()).eval()
tokens = network(clips.transpose(1, 2)).last_hidden_state
torch.testing.assert_close(through_transformers(clips).tap.flatten(2).mT, tokens)

ours.config = ours.config.model_copy(update={"keep": 0.25})
kept, features = ours.moving_patches(clips).positions, ours(clips)
theirs = network.embeddings(clips.transpose(1, 2))[:, kept[0]]
for number, layer in enumerate(network.layer, start=1):
    theirs = layer(theirs, kept)[0]
    if number == 20:
        tokens = torch.nn.functional.layer_norm(theirs, (1024,), eps=1e-6)
        torch.testing.assert_close(features.tap.flatten(2).mT[:, kept[0]], tokens, rtol=1e-3, atol=1e-3)
torch.testing.assert_close(features.pooled[:, -1024:], whole.pooler(network.layernorm(theirs)), rtol=1e-3, atol=1e-3)

from acan_train.features.precision import in_precision
for encoder, clips in ((ours, clips), (encoders.create("xclip").eval(), torch.randn(1, 3, 8, 64, 64))):
    if torch.cpu.get_capabilities().get("avx2"):
        exact, quick = (in_precision(encoder, dtype)(clips).pooled for dtype in (torch.float32, torch.int8))
        assert 0.99 < torch.cosine_similarity(exact, quick) and not exact.equal(quick)
print("same")
"""


def test_encoders_give_the_features_of_the_published_models(real_hub_environment):
    assert spawn(sys.executable, "-c", SAME_FEATURES, env=real_hub_environment) == "same\n"


def test_the_encoding_benchmark_runs_its_comparison(real_hub_environment, toy_videos):
    script = "import sys, pathlib, benchmark_encoding as b; print(b.peer([pathlib.Path(sys.argv[1])], size=32))"
    video = next(toy_videos.glob("day/test/*/*"))
    assert (
        float(spawn(sys.executable, "-c", script, video, cwd=ROOT / "scripts/benchmarks", env=real_hub_environment)) > 0
    )


@needs_shared
def test_four_flags_take_two_folders_of_real_videos_to_predictions_in_a_csv(real_hub_environment, tmp_path):
    for folder in SHARED.glob("clips/*/train/*"):
        place = tmp_path / "videos" / ("day/train/" + folder.name if "hmdb" in folder.parts else "night/train")
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(min(folder.iterdir()), place)
    acan("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")
    flags = "--data data --source day --target night --out run --size 64"
    assert "no score" in spawn(BIN / "acan", "train", *flags.split(), cwd=tmp_path, env=real_hub_environment)
    assert sum(path.stat().st_size for path in tmp_path.glob("run/model/*")) < 5e6
    spawn(BIN / "acan", "predict", "run", "videos/night", "--csv", "night.csv", cwd=tmp_path, env=real_hub_environment)
    rows = list(csv.DictReader((tmp_path / "night.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 3
    assert all(row["confidence"] == row[f"p({row['class']})"] for row in rows)
