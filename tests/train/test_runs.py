import csv
import json
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from support.commands import BIN, ON_A_GPU, acan, refusal, same_weights, spawn, train, training_flags, weights_of
from support.reference import ROOT, SHARED, needs_shared
from support.videos import copy_tree, write_video
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from acan_data import AcanError, open_dataset, paired_loader
from acan_train import encoders, load_model
from acan_train.evaluation.scores import score
from acan_train.runs.folder import RunFolder


def rebuilt(videos, folder, move):
    acan("build", "custom", copy_tree(videos, folder / "videos", move), "--out", folder / "data")
    return folder / "data"


def test_every_term_is_logged_and_the_loss_falls(toy_run):
    log = RunFolder(toy_run).read_log()
    assert [row["step"] for row in log] == list(range(1, 101))
    assert {"loss", "classification", "video_domain", "correlation_domain", "pcd"} <= set(log[0])
    assert log[-1]["loss"] == pytest.approx(
        sum(log[-1][t] for t in ("classification", "video_domain", "correlation_domain", "pcd"))
    )
    assert log[-1]["pcm_distance"] > log[0]["pcm_distance"] / 100 > 0
    assert {row["video_domain_accuracy"] * 8 for row in log} <= set(range(9))
    assert sum(row["classification"] for row in log[-15:]) < 0.9 * sum(row["classification"] for row in log[:15])


def test_tensorboard_gets_the_losses_and_the_score(toy_run):
    events = EventAccumulator(str(toy_run / "trackers/acan")).Reload()
    logged = [row["pcd"] for row in RunFolder(toy_run).read_log()]
    assert [event.value for event in events.Scalars("pcd")] == pytest.approx(logged)
    assert events.Scalars("target_top1")[0].value == RunFolder(toy_run).read_metrics().flat()["target_top1"]


def test_the_run_eval_and_predict_agree(toy_run, toy_data, toy_videos):
    metrics = RunFolder(toy_run).read_metrics().flat()
    scores = json.loads(acan("eval", toy_run, "--data", toy_data, "--domain", "night", "--json"))
    assert scores.pop("classes") == ["fall", "grow", "rise", "shrink"]
    row = acan("eval", toy_run, "--data", toy_data, "--domain", "night").splitlines()[-1].split()
    assert row == ["shrink", "2", f"{scores['class_accuracy']['shrink']:.1f}%", *map(str, scores["confusion"][-1])]
    assert (scores.pop("partial"), scores.pop("labels_used")) == ([], 0)
    assert {f"target_{name}": value for name, value in scores.items()}.items() <= metrics.items()
    videos = sorted(toy_videos.glob("night/test/*/*"))
    rows = json.loads(acan("predict", toy_run, *videos, "--json"))
    right = sum(row["class_name"] == video.parent.name for row, video in zip(rows, videos, strict=True))
    assert metrics["target_top1"] == 100 * right / len(videos)
    expected = pytest.approx(rows[0]["probabilities"], abs=1e-6) if ON_A_GPU else rows[0]["probabilities"]
    assert load_model(toy_run).predict(videos[0]).probabilities == expected


def test_the_model_carries_an_even_targets_statistics(toy_data, tmp_path):
    run = train(toy_data, tmp_path, "--target-mix", "even")
    model, metrics = load_model(run), RunFolder(run).read_metrics().flat()
    assert model.config.colour == open_dataset(toy_data).domain("night").colour
    assert (metrics["normalisation"]["domain"], metrics["batchnorm_statistics"]) == ("night", "target")
    batch = next(paired_loader(toy_data, "day", "night", batch_size=64, frames=8, size=32))
    convolution, batchnorm, _ = model.method.encoder.lower[0]
    variance = convolution(model.from_pixels(batch.target)).var((0, 2, 3, 4))
    torch.testing.assert_close(batchnorm.running_var, variance, rtol=0.1, atol=0)


def test_target_statistics_change_batchnorm_and_nothing_else(toy_data, tmp_path):
    on = weights_of(train(toy_data, tmp_path / "on", "--method", "source-only"))
    off = weights_of(train(toy_data, tmp_path / "off", "--method", "source-only", "--set", "adapt=[]"))
    changed = {key.rpartition(".")[2] for key in on if key.startswith("method.") and not on[key].equal(off[key])}
    assert changed - {"num_batches_tracked", "source_summary"} == {"running_mean", "running_var"}
    assert RunFolder(tmp_path / "off").read_metrics().flat()["batchnorm_statistics"] == "training"


@pytest.mark.parametrize("once", [0, 1])
def test_frozen_batchnorm_is_saved_as_the_head_learned_under_it(toy_data, tmp_path, once):
    run = train(toy_data, tmp_path, "--set", "freeze_batchnorm=true", "--set", f"encode_once={once}")
    variances = [value for key, value in weights_of(run).items() if key.endswith("running_var")]
    assert (torch.cat(variances) == 1).all()
    assert RunFolder(run).read_metrics().flat()["batchnorm_statistics"] == "training"


def test_without_adaptation_nothing_of_the_target_reaches_the_model(toy_videos, toy_data, tmp_path):
    other = rebuilt(toy_videos, tmp_path, lambda p: None if p[:2] == ("night", "train") and "_1." in p[3] else p)
    flags = "--recipe", "compare/no-adaptation", "--encoder", "small", "--weights", "none"
    assert same_weights(train(toy_data, tmp_path / "default", *flags), train(other, tmp_path / "other", *flags))
    flags = "--method", "source-only", "--set", "adapt=[]", "--set", "normalise_by_domain=false"
    assert "(no adaptation)" in acan("train", *training_flags(toy_data, tmp_path / "first", *flags))
    assert same_weights(tmp_path / "first", train(other, tmp_path / "second", *flags))
    assert load_model(tmp_path / "first").config.colour == open_dataset(toy_data).domain("day").colour


def test_a_run_keeps_each_videos_prediction_and_its_settings_in_full(toy_run, toy_videos):
    rows = list(csv.DictReader((toy_run / "predictions.csv").read_text().splitlines()))
    assert {(row["label"], row["name"]) for row in rows} == {p.parts[-2:] for p in toy_videos.glob("night/test/*/*")}
    assert (
        100 * sum(row["label"] == row["class"] for row in rows) / 8
        == RunFolder(toy_run).read_metrics().flat()["target_top1"]
    )
    settings = json.loads((toy_run / "run.json").read_text())["settings"]
    assert settings["recipe"]["method_options"].items() >= {"pcd_weight": 1, "dropout": 0.5}.items()
    assert settings["plugins"]["method"] == "built in, revision 2"
    assert set(settings["plugins"]) == {"method", "encoder", "step statistics"}


def test_an_encoder_runs_at_its_own_shape_and_keeps_weights_named_before_it(toy_data, tmp_path):
    torch.save(encoders.create("small", "none").state_dict(), tmp_path / "small.pt")
    flags = "--source day --target night --method source-only --max-steps 1e0 --set encoder=small --workers 0"
    acan("train", "--weights", tmp_path / "small.pt", *flags.split(), "--data", toy_data, "--out", tmp_path / "run")
    recipe = RunFolder(tmp_path / "run").read_settings().recipe
    assert [recipe[key] for key in ("weights", "frames", "size", "max_steps")] == [str(tmp_path / "small.pt"), 8, 44, 1]


@pytest.mark.parametrize("relabel", [lambda label: (), lambda label: ({"rise": "grow"}.get(label, "rise"),)])
def test_the_targets_training_labels_cannot_change_the_weights(toy_videos, toy_data, tmp_path, relabel):
    def move(parts):
        return (*parts[:2], *relabel(parts[2]), parts[3]) if parts[:2] == ("night", "train") else parts

    data = rebuilt(toy_videos, tmp_path, move)
    assert open_dataset(data).manifest.checksum != open_dataset(toy_data).manifest.checksum
    assert same_weights(train(toy_data, tmp_path / "before"), train(data, tmp_path / "after"))


def test_a_target_without_labels_gives_a_model_and_no_score(toy_videos, tmp_path):
    data = rebuilt(toy_videos, tmp_path, lambda parts: ("night", "train", parts[3]) if parts[0] == "night" else parts)
    assert "no score" in acan("train", *training_flags(data, tmp_path / "run"))
    assert RunFolder(tmp_path / "run").read_metrics().flat()["target_top1"] is None
    assert load_model(tmp_path / "run").config.classes == ["fall", "grow", "rise", "shrink"]


def test_the_saved_recipe_repeats_the_run(toy_data, tmp_path):
    first = train(toy_data, tmp_path / "first", "--seed", 3)
    task = ["--data", toy_data, "--source", "day", "--target", "night"]
    acan("train", *task, "--recipe", first / "recipe.yaml", "--out", tmp_path / "second")
    assert same_weights(first, tmp_path / "second")
    assert not same_weights(first, train(toy_data, tmp_path / "other seed"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target", "dusk"], "Unknown domain 'dusk'. Choose from: day, night"),
        (["--target", "day"], "two domains"),
        (["--method", "magic"], "Unknown method 'magic'"),
        (["--encoder", "os:system"], "Unknown encoder"),
        (["--recipe", "nothing"], "Unknown recipe"),
        (["--set", "optimizer.rate=1"], "optimizer.rate: unknown key"),
        (["--set", "method_options.pcd=1"], "pcd: unknown key"),
        (["--log-with", "pigeon"], "'pigeon' is unknown or not installed"),
        (["--set", "frozen_stages=9"], "Cannot freeze 9 stages"),
        (["--encoder", "timm/vit_tiny_patch16_224", "--weights", "none"], "--size 224"),
        (["--set", "optimizer.milestones=[20, 35]"], "optimizer.milestones.0"),
        (["--frames", 0], "frames"),
        (
            ["--recipe", "default", "--encoder", "small", "--set", "adapt=[statistics]"],
            "cannot follow the method ridge",
        ),
        (["--set", "adapt=[magic]"], "Unknown step 'magic'"),
        (["--source", "day"], "'day' is named twice"),
        (["--set", "beside=[small]"], "need encode_once"),
        (["--weights", "absent.pth"], "absent.pth does not exist"),
        (["--encoder", "mfnet"], "--weights none"),
        (["--set", "optimizer.learning_rate=1e30"], "not finite at step"),
    ],
)
def test_bad_input_is_named(toy_data, tmp_path, flags, cause):
    assert cause in refusal("train", *training_flags(toy_data, tmp_path / "run", *flags))
    assert not RunFolder(tmp_path / "run").finished


def test_a_class_that_only_the_target_has_is_named(toy_videos, tmp_path):
    data = rebuilt(toy_videos, tmp_path, lambda parts: None if (parts[0], parts[2]) == ("day", "grow") else parts)
    assert refusal("train", *training_flags(data, tmp_path / "run")).endswith(": grow.\n")


def test_a_class_without_test_videos_does_not_block_training_and_the_score_says_so(toy_videos, tmp_path):
    def move(parts):
        return (
            (*parts[:2], parts[3])
            if parts[:2] == ("night", "train")
            else None
            if parts[1:3] == ("test", "grow")
            else parts
        )

    printed = acan("train", *training_flags(rebuilt(toy_videos, tmp_path, move), tmp_path / "run"))
    assert "on 6 test videos, which show only 3 of the 4 classes" in printed


def test_one_class_is_refused(toy_videos, tmp_path):
    data = rebuilt(toy_videos, tmp_path, lambda parts: parts if parts[2] == "grow" else None)
    assert "the one class 'grow'" in refusal("train", *training_flags(data, tmp_path / "run"))


def test_left_and_right_are_told_apart_by_default(tmp_path):
    for seed, (domain, split, label, number) in enumerate(
        product(("day", "night"), ("train", "test"), (1, -1), range(6))
    ):
        frames = np.random.default_rng(seed).integers(40, size=(8, 32, 32, 3), dtype=np.uint8)
        for time in range(8):
            frames[time, 6 + number : 18 + number, 3 * time : 3 * time + 8] += 200
        name = "swipe_right" if label > 0 else "swipe_left"
        write_video(tmp_path / "videos" / domain / split / name / f"{number}.mp4", frames[:, :, ::label].copy())
    acan("build", "custom", tmp_path / "videos", "--out", tmp_path / "data")
    run = train(tmp_path / "data", tmp_path / "run", "--method", "source-only", "--max-steps", 60)
    assert RunFolder(run).read_metrics().flat()["target_top1"] == 100


@pytest.mark.parametrize("workers", [0, 2])
def test_a_damaged_clip_stops_the_run_and_is_named(toy_data, tmp_path, workers):
    split = open_dataset(shutil.copytree(toy_data, tmp_path / "data")).split("night", "train")
    with split.shard_of(3).open("r+b") as shard:
        shard.seek(split.entries[3].offset + 900)
        shard.write(b"damage")
    message = refusal("train", *training_flags(tmp_path / "data", tmp_path / "run", "--workers", workers, cached=False))
    assert split.entries[3].name in message
    assert "night/train/shard-00000.tar" in message


@pytest.mark.parametrize(
    ("change", "cause"), [({"format_version": 99}, "Upgrade"), ({"method": "os:system"}, "Unknown")]
)
def test_a_model_from_the_future_or_naming_an_import_is_refused(toy_run, tmp_path, change, cause):
    config = shutil.copytree(toy_run / "model", tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(AcanError, match=cause):
        load_model(tmp_path)


def test_a_score_has_wilsons_interval_and_a_row_for_each_true_class(toy_data):
    split = open_dataset(toy_data).split("night", "test")
    scores = score(torch.eye(4)[[0] * 8], split)
    assert (scores.top1, scores.confusion) == (25, [[2, 0, 0, 0]] * 4)
    assert scores.top1_interval == pytest.approx((7.148, 59.072), abs=1e-3)


@needs_shared
def test_accelerate_launch_trains_mfnet_on_real_clips(tmp_path):
    for folder in SHARED.glob("clips/*/*/*"):
        (tmp_path / folder.relative_to(SHARED)).mkdir(parents=True)
        shutil.copy(min(folder.iterdir()), tmp_path / folder.relative_to(SHARED))
    acan("build", "custom", tmp_path / "clips", "--out", tmp_path / "data")
    flags = "--source hmdb --target arid --method acan --encoder mfnet --weights none --frames 4 --size 32"
    flags += " --batch-size 2 --max-steps 2 --set test_clips=1 --data data --out run"
    assert "on 3 test videos" in spawn(
        BIN / "accelerate", "launch", ROOT / "acan_train/run.py", *flags.split(), cwd=tmp_path
    )


def test_a_folder_is_predicted_into_a_new_csv_in_which_names_stay_text(toy_run, toy_videos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(toy_videos / "night/test/rise", "=1+1")
    (tmp_path / "=1+1/cut.mp4").write_bytes(b"not a video")
    assert "cut.mp4" in refusal("predict", toy_run, "=1+1", "--csv", "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["path"] for row in rows] == [f"'=1+1/night_test_rise_{number}.mp4" for number in (0, 1)]
    assert all(row["confidence"] == row[f"p({row['class']})"] for row in rows)
    assert "already exists" in refusal("predict", toy_run, "=1+1", "--csv", "out.csv")
