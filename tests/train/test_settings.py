"""Partial, source-free, several sources, and a few target labels, through the command."""

import json

import pytest
import torch
from support.commands import acan, refusal, run_command, same_weights, train, training_flags, weights_of
from support.videos import copy_tree, pictures, write_video

from acan_data import AcanError, open_dataset
from acan_data.sources.columns import Headings
from acan_train import load_model
from acan_train.runs.folder import RunFolder
from acan_train.runs.labels import labelled_by

CLASSES = ["fall", "grow", "rise", "shrink"]
UNADAPTED = "--method", "source-only", "--set", "normalise_by_domain=false", "--set", "adapt=[]"


def rebuilt(videos, folder, move):
    acan("build", "custom", copy_tree(videos, folder / "videos", move), "--out", folder / "data")
    return folder / "data"


def top1(run, data, domain, split="test"):
    return json.loads(acan("eval", run, "--data", data, "--domain", domain, "--split", split, "--json"))["top1"]


@pytest.fixture(scope="module")
def night_alone(toy_videos, tmp_path_factory):
    """No source, and no label at all."""
    move = lambda p: (*p[:2], p[3]) if p[:2] == ("night", "train") else None  # noqa: E731
    return rebuilt(toy_videos, tmp_path_factory.mktemp("night"), move)


def adapt(model, data, out, *more):
    acan("adapt", model, "--data", data, "--target", "night", "--out", out, "--workers", 0, *more)
    return out


def labels_file(folder, videos, number="*", rename=lambda label: label):
    rows = (f"{path.name},{rename(path.parent.name)}\n" for path in videos.glob(f"night/train/*/*_{number}.mp4"))
    (folder / "labels.csv").write_text("name,label\n" + "".join(rows))
    return folder / "labels.csv"


def test_a_target_may_lack_classes(toy_videos, tmp_path):
    data = rebuilt(toy_videos, tmp_path, lambda p: None if p[0] == "night" and p[2] in CLASSES[:2] else p)
    printed = acan("train", *training_flags(data, tmp_path / "run", "--method", "partial-acan"))
    assert "only 2 of the 4 classes" in printed
    assert load_model(tmp_path / "run").config.classes == CLASSES


def test_adapting_without_the_source_mends_a_model_and_leaves_it_whole(toy_data, night_alone, tmp_path):
    first = train(toy_data, tmp_path / "first", *UNADAPTED, "--max-steps", 200, "--batch-size", 8)
    before, adapted = weights_of(first), adapt(first, night_alone, tmp_path / "adapted")
    assert top1(adapted, toy_data, "night", "train") > top1(first, toy_data, "night", "train") + 20
    torch.testing.assert_close(weights_of(first), before, rtol=0, atol=0)
    assert "without its source" in (adapted / "model/README.md").read_text()


@pytest.mark.parametrize("flags", [("--method", "sava"), ("--method", "acan", "--set", "encode_once=1")])
def test_shot_moves_the_encoder_alone_resumes_and_can_be_repeated(toy_data, night_alone, tmp_path, flags):
    first, shot = train(toy_data, tmp_path / "first", *flags), ("--recipe", "shot", "--max-steps", 4, "--batch-size", 4)
    second = adapt(first, night_alone, tmp_path / "second", *shot, "--checkpoint-every", 2)
    before, after = weights_of(first), weights_of(second)
    moved = {key for key in before if key.startswith(("method", "frozen")) and not torch.equal(before[key], after[key])}
    assert all(key.startswith("method.encoder.") for key in moved)
    assert any(key.endswith("weight") for key in moved)

    (second / "metrics.json").unlink()
    RunFolder(second).checkpoints.files()[-1].unlink()
    torch.testing.assert_close(weights_of(adapt(first, night_alone, second, *shot)), after, rtol=0, atol=0)
    acan("report", adapt(second, toy_data, tmp_path / "third"), "--videos", 4)


def test_adapting_refuses_another_network_and_the_models_own_folder(toy_run, toy_data, tmp_path):
    command = "adapt", toy_run, "--data", toy_data, "--target", "night", "--out"
    assert "size: it is only for `acan train`" in refusal(*command, tmp_path, "--set", "size=64")
    assert "other settings" in refusal(*command, toy_run)


def test_each_of_several_sources_teaches_the_classes_that_only_it_has(toy_videos, tmp_path):
    data = rebuilt(toy_videos, tmp_path, lambda p: ("noon", *p[1:]) if p[0] == "day" and p[2] in CLASSES[1::2] else p)
    more = "--source", "noon", "--method", "source-only", "--max-steps", 150, "--set", "freeze_batchnorm=true"
    run = train(data, tmp_path / "run", *more)
    assert json.loads((run / "metrics.json").read_text())["sources"] == ["day", "noon"]
    assert {row.split(",")[3] for row in (run / "predictions.csv").read_text().splitlines()[1:]} > {"fall", "grow"}
    sweep = "sweep", "--data", data, "--direction", "day+noon:night", "--recipe", "demo", "--seeds", 1
    acan(*sweep, "--set", "max_steps=2", "--out", tmp_path / "sweep")
    assert RunFolder(tmp_path / "sweep/day+noon-to-night/demo/seed-0").read_metrics().sources == ["day", "noon"]


def test_labels_are_learned_counted_and_never_scored(toy_videos, toy_data, tmp_path):
    """They swap two classes, which the source alone would never do."""
    swapped = {"rise": "fall", "fall": "rise"}
    labels = labels_file(tmp_path, toy_videos, "[012]", lambda label: swapped.get(label, label))
    flags = training_flags(toy_data, tmp_path / "run", "--method", "source-only", "--max-steps", 150)
    _, printed, logged = run_command("train", *flags, "--labels", labels)
    assert "has 4 labels that this run leaves unused" in logged
    assert "trained on 12 of the target's labels" in printed
    assert "| Target labels used | 12 |" in (tmp_path / "run/model/README.md").read_text()
    model = load_model(tmp_path / "run")
    assert sum(model.predict(path).class_name == "fall" for path in toy_videos.glob("night/train/rise/*[012].mp4")) > 1
    scored = acan("eval", tmp_path / "run", "--data", toy_data, "--domain", "night", "--split", "train")
    assert "on 4 train videos, after learning from 12 target labels" in scored
    assert "labels: was 12" in refusal("train", *flags)


def test_only_the_files_labels_reach_training_or_adapting(toy_videos, toy_data, toy_run, night_alone, tmp_path):
    flags = "--labels", labels_file(tmp_path, toy_videos, 0), "--max-steps", 2, "--batch-size", 4
    runs = [adapt(toy_run, data, tmp_path / str(n), *flags) for n, data in enumerate((toy_data, night_alone))]
    assert same_weights(*runs)
    assert not same_weights(runs[0], adapt(toy_run, toy_data, tmp_path / "without"))


@pytest.mark.parametrize(
    ("rows", "outcome"),
    [
        ("night_train_rise_0.mp4,rise", [2]),
        (" night_train_rise_0.mp4 , RISE \r\nnight_train_rise_1.mp4,\r\nnight_train_rise_0.mp4,rise", [2]),
        ("night_train_rise_0.mp4,rise\nnight_train_rise_1.mp4,NA", [2]),
        ("night_train_rise_0.mp4,hop", [4]),
        ("night_train_rise_0.mp4,rize", "line 2: the class 'rize' is new, but is spelled almost like 'rise'"),
        ("night_test_rise_0.mp4,rise", "line 2: no clips of night/train are called"),
        ("night_train_rise_0.mp4,rise\nnight_train_rise_0.mp4,fall", "line 3: .* has the label 'rise' further up"),
        ("night_train_rise_0.mp4,", "labels no clip"),
    ],
)
def test_a_labels_file_is_read_as_meant_or_refused_with_its_line(toy_data, tmp_path, rows, outcome):
    (tmp_path / "labels.csv").write_text(f"Name,Label\n{rows}", encoding="utf-8-sig")
    arguments = (
        tmp_path / "labels.csv",
        Headings(),
        open_dataset(toy_data).split("night", "train").unlabelled(),
        CLASSES,
    )
    if isinstance(outcome, list):
        assert labelled_by(*arguments).labels == outcome
    else:
        with pytest.raises(AcanError, match=outcome):
            labelled_by(*arguments)


def test_a_label_needs_the_digest_and_the_split_of_its_clip(toy_data, toy_run, tmp_path):
    split = open_dataset(toy_data).split("night", "train").unlabelled()
    first, second = split.entries[:2]

    def read(name, digest):
        (tmp_path / "labels.csv").write_text(f"name,label,digest\n{name},rise,{digest}\n")
        return [entry.content for entry in labelled_by(tmp_path / "labels.csv", Headings(), split, CLASSES).entries]

    assert (
        read(first.name, first.content) == read("renamed.mp4", first.content) == read(first.name, "") == [first.content]
    )
    for digest in (second.content, "0" * 32):
        with pytest.raises(AcanError, match=r"line 2: .* is other footage than any clip"):
            read(first.name, digest)
    with pytest.raises(AcanError, match="is in the split 'test'"):
        labelled_by(toy_run / "predictions.csv", Headings(), split, CLASSES)


def test_adapting_cuts_recordings_into_the_models_windows(toy_run, tmp_path):
    seconds = load_model(toy_run).config.windows.seconds
    write_video(tmp_path / "night/camera.mp4", pictures(round(30 * 6 * seconds)))
    acan("build", "custom", f"--domain=night={tmp_path}/night", "--out", tmp_path / "data")
    rows = (adapt(toy_run, tmp_path / "data", tmp_path / "run") / "predictions.csv").read_text().splitlines()[1:]
    assert {row.split(",")[0] for row in rows} == {
        f"camera.mp4@{n * seconds:.2f}-{(n + 1) * seconds:.2f}" for n in range(6)
    }
