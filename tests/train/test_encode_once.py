import csv
import json
import os
import shutil
from dataclasses import replace

import pytest
import torch
from support.commands import acan, refusal, same_weights, train, training_flags, weights_of
from support.videos import copy_tree

from acan_data import open_dataset
from acan_data.loading.clips import Clips
from acan_data.store.manifest import Colour
from acan_train import encoders, load_model
from acan_train.contract import STEPPING
from acan_train.encoders.normalisation import normalise
from acan_train.encoders.small import SmallEncoder
from acan_train.features.adapter import Adapter
from acan_train.features.backbones import BackboneConfig, Backbones
from acan_train.methods.infomax import InfoMax
from acan_train.runs.folder import RunFolder

ONCE = ["--method", "infomax", "--set", "encode_once=2"]
GREY = Colour(mean=(0.5,) * 3, std=(0.3,) * 3)


@pytest.fixture
def encoded(monkeypatch):
    """The shape of every batch of clips that a backbone has been given."""
    shapes, forward = [], SmallEncoder.forward

    def counted(self, clips):
        shapes.extend(tuple(clip.shape) for clip in clips if clip.any())
        return forward(self, clips)

    monkeypatch.setattr(SmallEncoder, "forward", counted)
    return shapes


def test_an_adapter_starts_as_the_frozen_features_with_or_without_the_tap():
    encoder, clips = encoders.create("small", "none").eval(), torch.randint(256, (3, 3, 8, 32, 32), dtype=torch.uint8)
    backbones = Backbones([encoder], [BackboneConfig(encoder="small", encoder_options={}, frames=8, size=32)])
    features, adapter = (
        encoder(normalise(clips, GREY, encoder.spec)),
        Adapter(backbones.spec, backbones.emphasis(), backbones.tap_grid, False).eval(),
    )
    torch.testing.assert_close(adapter(backbones(clips, GREY, True)[0][:, 0]), features, rtol=1e-4, atol=1e-6)
    without_tap = adapter(backbones(clips, GREY, False)[0][:, 0])
    torch.testing.assert_close(without_tap.pooled, features.pooled, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", STEPPING)
def test_every_method_leaves_the_encoder_alone_and_scores_as_its_saved_model_does(toy_data, tmp_path, method):
    run = train(toy_data, tmp_path / "run", *ONCE, "--method", method)
    torch.manual_seed(0)
    untouched, saved = encoders.create("small", "none").state_dict(), weights_of(run)
    assert all(torch.equal(saved[f"frozen.0.{key}"], value) for key, value in untouched.items())
    assert saved["method.encoder.out.weight"].any() or method == "ta3n"  # It reads the tap alone.
    from_pixels = json.loads(acan("eval", run, "--data", toy_data, "--domain", "night", "--json", "--cache", tmp_path))
    assert from_pixels["confusion"] == RunFolder(run).read_metrics().flat()["target_confusion"]


def test_a_shared_cache_gives_the_same_weights_and_never_another_encoders_features(toy_data, tmp_path, encoded):
    cache = ["--cache", tmp_path / "cache"]
    train(toy_data, tmp_path / "seed", *ONCE, *cache, "--seed", 1)
    train(toy_data, tmp_path / "stride", *ONCE, *cache, "--set", "stride=1")
    train(toy_data, tmp_path / "colour", *ONCE, *cache, "--set", "normalise_by_domain=false")
    train(toy_data, tmp_path / "tap", *ONCE, *cache, "--method", "acan")
    encoded.clear()
    cached = train(toy_data, tmp_path / "cached", *ONCE, *cache)
    assert not encoded
    assert same_weights(cached, train(toy_data, tmp_path / "fresh", *ONCE, "--workers", 1, "--cache", tmp_path / "new"))

    for path in tmp_path.glob("cache/*/*/*.pooled"):
        path.write_bytes(path.read_bytes()[:-1])
    mended = weights_of(train(toy_data, tmp_path / "after damage", *ONCE, *cache))
    torch.testing.assert_close(mended, weights_of(cached), rtol=1e-3, atol=1e-3)  # Batches of one round differently.


def test_new_labels_and_predict_encode_nothing_again(toy_videos, toy_data, tmp_path, encoded, monkeypatch):
    # On a GPU, two batches that are under way at once may each encode a copy of the same clip.
    monkeypatch.setattr("acan_train.models.predicting.pass_threads", lambda device: 0)
    run = train(toy_data, tmp_path / "run", *ONCE, "--cache", tmp_path / "cache")
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[2].replace("rise", "lift"), p[3]))
    acan("build", "custom", videos, "--out", tmp_path / "data")
    encoded.clear()
    train(tmp_path / "data", tmp_path / "renamed", *ONCE, "--cache", tmp_path / "cache")
    acan("predict", run, videos / "night/test", "--cache", tmp_path / "cache")
    assert not encoded
    acan("predict", run, videos / "day/test/lift", videos / "day/test/lift", "--cache", tmp_path / "cache")
    assert len(encoded) == 2 * 2


def test_a_changed_normalisation_is_not_served_the_old_rows(toy_data, tmp_path, monkeypatch):
    before = train(toy_data, tmp_path / "before", *ONCE)
    monkeypatch.setattr(SmallEncoder, "spec", replace(SmallEncoder.spec, std=(0.5, 0.5, 0.5)))
    assert not same_weights(before, train(toy_data, tmp_path / "after", *ONCE))


def test_backbones_side_by_side_each_get_their_own_shape(toy_data, toy_videos, tmp_path, encoded):
    beside = "--set", "beside=[{encoder: small, weights: none, frames: 4, size: 40}]"
    run = train(toy_data, tmp_path / "run", *ONCE, *beside, "--method", "acan")
    assert set(encoded) == {(3, 8, 32, 32), (3, 4, 40, 40)}
    model, row = load_model(run), next(csv.DictReader((run / "predictions.csv").read_text().splitlines()))
    clips = Clips(open_dataset(toy_data).split("night", "test"), model.config.shape).for_scoring(0, 2)
    assert model.method.encoder.spec.pooled_width == 2 * 64
    assert model(clips).softmax(1).mean(0).max().item() == pytest.approx(float(row["confidence"]), abs=1e-4)


@pytest.mark.parametrize(
    ("asks", "cause"), [({"needs_pixels": True}, "needs pixels"), ({"target_views": 3}, "needs 3 views")]
)
def test_a_method_that_features_cannot_serve_is_refused_by_name(toy_data, tmp_path, monkeypatch, asks, cause):
    monkeypatch.setattr(InfoMax, *asks.popitem())
    assert f"The method infomax {cause}" in refusal("train", *training_flags(toy_data, tmp_path, *ONCE))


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
    assert "Storing the features needs" in refusal(
        "train", *training_flags(toy_data, tmp_path / "r", *ONCE, "--seed", 9)
    )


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
    assert same_weights(whole, train(toy_data, cut.path, *ONCE, "--cache", tmp_path / "empty"))


def test_a_read_only_store_serves_what_it_has_and_names_itself_for_the_rest(toy_data, tmp_path, monkeypatch):
    flags = *ONCE, "--cache", tmp_path / "store"
    first = train(toy_data, tmp_path / "first", *flags)
    # Tests may run as root, whom no mode binds.
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK or "/store" not in str(path))
    assert same_weights(first, train(toy_data, tmp_path / "second", *flags))
    message = refusal("train", *training_flags(toy_data, tmp_path / "third", *flags, "--size", 48))
    assert "is read-only" in message
    assert "--cache" in message


def test_passes_that_overlap_as_on_a_gpu_give_the_same_weights(toy_data, tmp_path, monkeypatch):
    in_turn = train(toy_data, tmp_path / "in turn", *ONCE, "--cache", tmp_path / "first")
    monkeypatch.setattr("acan_train.features.encoding.pass_threads", lambda device: 3)
    monkeypatch.setattr("acan_train.features.encoding._VIDEOS_A_LOCK", 3)
    assert same_weights(
        in_turn, train(toy_data, tmp_path / "at once", *ONCE, "--workers", 2, "--cache", tmp_path / "new")
    )
