import json
import shutil

import pytest
import torch
from support.commands import acan, refusal, same_weights, train, training_flags, weights_of
from support.videos import copy_tree

from acan_train import encoders, methods
from acan_train.features.adapter import Adapter, row_parts
from acan_train.runs.folder import RunFolder

ONCE = ["--method", "infomax", "--set", "encode_once=2"]


def test_an_adapter_starts_as_the_frozen_features_with_or_without_the_tap():
    encoder = encoders.create("small", "none").eval()
    features = encoder(torch.randn(3, 3, 8, 32, 48))
    adapter, parts = Adapter(encoder.spec, features).eval(), row_parts(features)
    torch.testing.assert_close(adapter(torch.cat([*parts.values()], 1)), features, rtol=1e-4, atol=1e-6)
    torch.testing.assert_close(adapter(parts["pooled"]).pooled, features.pooled, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", methods.registry.names())
def test_every_method_leaves_the_encoder_alone_and_scores_as_its_saved_model_does(toy_data, tmp_path, method):
    run = train(toy_data, tmp_path / "run", *ONCE, "--method", method)
    torch.manual_seed(0)
    untouched, saved = encoders.create("small", "none").state_dict(), weights_of(run)
    assert all(torch.equal(saved[f"frozen.{key}"], value) for key, value in untouched.items())
    assert saved["method.encoder.out.weight"].any() or method == "ta3n"  # It reads the tap alone.
    from_pixels = json.loads(acan("eval", run, "--data", toy_data, "--domain", "night", "--json"))
    assert from_pixels["confusion"] == RunFolder(run).read_metrics()["target_confusion"]
    assert not (run / "features").exists()


def test_a_shared_cache_gives_the_same_weights_and_never_another_encoders_features(toy_data, tmp_path):
    cache = ["--cache", tmp_path / "cache"]
    train(toy_data, tmp_path / "seed", *ONCE, *cache, "--seed", 1)
    train(toy_data, tmp_path / "stride", *ONCE, *cache, "--set", "stride=1")
    train(toy_data, tmp_path / "colour", *ONCE, *cache, "--set", "normalise_by_domain=false")
    train(toy_data, tmp_path / "tap", *ONCE, *cache, "--method", "acan")
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/*.npy")}
    cached = train(toy_data, tmp_path / "cached", *ONCE, *cache)
    assert stored == {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/*/*.npy")}
    assert same_weights(cached, train(toy_data, tmp_path / "fresh", *ONCE, "--workers", 1))

    for path in stored:
        path.write_bytes(path.read_bytes()[:-1])
    assert "Cached features are gone or damaged" in refusal(
        "train", *training_flags(toy_data, tmp_path / "r", *ONCE, *cache)
    )


def test_the_targets_labels_do_not_reach_the_weights(toy_videos, toy_data, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[3]) if p[0] == "night" else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    assert same_weights(
        train(toy_data, tmp_path / "with", *ONCE), train(tmp_path / "data", tmp_path / "without", *ONCE)
    )


def test_a_report_looks_through_the_frozen_encoder(toy_data, tmp_path):
    run = train(toy_data, tmp_path / "run", *ONCE)
    acan("report", run, "--videos", 6)
    assert len(list(run.rglob("activations.png"))) == 1


def test_a_batch_of_one_and_a_full_disk_are_refused(toy_data, tmp_path, monkeypatch):
    assert "two clips or more" in refusal("train", *training_flags(toy_data, tmp_path / "r", *ONCE, "--batch-size", 1))
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "Storing the features needs" in refusal("train", *training_flags(toy_data, tmp_path / "r", *ONCE))


def test_the_laptop_recipe_trains_the_classifier_alone_whatever_the_method(toy_data, tmp_path):
    laptop = ["--recipe", "laptop", "--encoder", "small", "--weights", "none"]
    assert not weights_of(train(toy_data, tmp_path / "ours", *laptop))["method.encoder.out.weight"].any()
    baseline = train(toy_data, tmp_path / "baseline", *laptop, "--method", "source-only")
    assert not weights_of(baseline)["method.encoder.out.weight"].any()


def test_a_fresh_adapter_learns_at_the_whole_rate_behind_a_pretrained_encoder(toy_data, tmp_path):
    torch.save(encoders.create("small", "none").state_dict(), tmp_path / "small.pt")
    run = train(toy_data, tmp_path / "run", *ONCE, "--weights", tmp_path / "small.pt")
    heads, adapter = RunFolder(run).checkpoints.latest()["optimizer"]["param_groups"]
    assert adapter["lr"] == heads["lr"]


def test_a_run_resumes_exactly_without_its_stored_features(toy_data, tmp_path):
    whole = train(toy_data, tmp_path / "whole", *ONCE, "--checkpoint-every", 2)
    cut = RunFolder(shutil.copytree(whole, tmp_path / "cut", ignore=shutil.ignore_patterns("model", "metrics.json")))
    cut.checkpoints.files()[-1].unlink()
    assert cut.checkpoints.latest()["step"] == 2
    assert same_weights(whole, train(toy_data, cut.path, *ONCE))
