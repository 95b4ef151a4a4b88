"""The default method on synthetic features, whose offset and mix are known, and through the command."""

import copy
import csv
import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.commands import acan, refusal, train, training_flags, weights_of
from support.videos import copy_tree, pictures, write_video
from torch.nn.functional import one_hot

from acan_data import AcanError
from acan_train import load_model, losses, methods
from acan_train.adaptation.mix import parse_mix, shares_of
from acan_train.adaptation.self_training import self_train_on
from acan_train.encoders import Spec
from acan_train.evaluation.label_free import verdict_on
from acan_train.linear.confidence import confidence_factor
from acan_train.methods import Columns, Table, Tables
from acan_train.methods.ridge import _ridge
from acan_train.models.familiarity import UNFAMILIAR, Familiarity

CLASSES, WIDTH = 4, 48
MEANS = 2.5 * torch.eye(CLASSES, WIDTH)
OFFSET = MEANS[1] - 0.5 * MEANS[2]
RIDGE = "--recipe", "default", "--encoder", "small", "--weights", "none"


def table(counts, offset=0, means=MEANS):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    return Table((means[labels] + offset + torch.randn(len(labels), WIDTH))[:, None], labels)


def fitted(target, sources=None, **more):
    method = methods.create("ridge", Columns(Spec(WIDTH, 0), torch.ones(WIDTH)), CLASSES)
    method.fit(Tables(sources or [table([100] * CLASSES)], target.rows))
    return refitted(method, target, **more)


def refitted(method, target, labelled=None, mix=None):
    method.refit(Tables([], target.rows, labelled))
    self_train_on(target.rows[:, 0], method, mix)
    return method


def unadapted(method):
    (plain := copy.deepcopy(method)).refit(Tables([], torch.zeros(1, 1, WIDTH)))
    return plain


def top1(method, target):
    return 100 * (method.predict(target.rows[:, 0]).argmax(1) == target.labels).float().mean().item()


def recalls(method, target):
    is_right = (method.predict(target.rows[:, 0]).argmax(1) == target.labels).float()
    return 100 * torch.stack([is_right[target.labels == label].mean() for label in range(CLASSES)])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_an_offset_is_removed_from_an_even_target():
    method = fitted(target := table([100] * CLASSES, OFFSET))
    assert top1(method, target) > top1(unadapted(method), target) + 10


@pytest.mark.parametrize("offset", [0, OFFSET])
@pytest.mark.parametrize("counts", [[340, 20, 20, 20], [20, 340, 20, 20], [200, 90, 45, 20], [0, 0, 200, 200], [7, 3]])
def test_no_mix_is_harmed(counts, offset):
    method = fitted(target := table(counts, offset))
    assert top1(method, target) >= top1(unadapted(method), target) - 2


def test_a_known_mix_is_met_and_an_absent_class_is_not_predicted():
    mix = torch.tensor([0.7, 0.0, 0.2, 0.1])
    method = fitted(target := table([280, 0, 80, 40], OFFSET), mix=mix)
    probabilities = method.predict(target.rows[:, 0]).softmax(1)
    torch.testing.assert_close(probabilities.argmax(1).bincount() / 400, mix, atol=0.02, rtol=0)
    assert 1 not in probabilities.argmax(1)


def test_a_share_that_is_far_too_low_does_not_erase_a_rare_class():
    target = table([100, 100, 90, 10])
    method = fitted(target, mix=torch.tensor([0.333, 0.333, 0.333, 0.001]))
    assert recalls(method, target)[3] >= recalls(unadapted(method), target)[3] - 20 >= 50


def test_without_a_shift_confidence_is_accuracy():
    method = fitted(target := table([500] * CLASSES))
    confidence = 100 * method.predict(target.rows[:, 0]).softmax(1).amax(1).mean().item()
    assert confidence == pytest.approx(top1(method, target), abs=5)


def test_adapting_again_without_the_source_gives_what_fitting_with_it_does():
    sources, first, second = [table([50] * CLASSES)], table([9] * CLASSES), table([50, 9, 9, 9], OFFSET)
    method = fitted(first, sources)
    refitted(method, second)
    torch.testing.assert_close(method.state_dict(), fitted(second, sources).state_dict())


def test_labels_teach_what_only_the_target_shows():
    target, known = (table([count] * CLASSES, means=2 * MEANS.roll(10, 1)) for count in (100, 8))
    without, method = fitted(target), fitted(target, labelled=known)
    assert top1(method, target) > top1(without, target) + 30
    refitted(without, target, known)
    assert top1(without, target) > 90


def test_adapting_twice_changes_nothing_and_a_new_label_replaces_the_old():
    target = table([30] * CLASSES, OFFSET)
    method = fitted(target, labelled=Table(target.rows[::10], target.labels[::10]))
    loaded = copy.deepcopy(method)
    for labelled in (None, Table(target.rows[::10], target.labels[::10]), None):
        refitted(loaded, target, labelled)
        torch.testing.assert_close(loaded.state_dict(), method.state_dict())
    loaded.refit(Tables([], target.rows, Table(target.rows[:1], torch.tensor([3]))))
    assert sorted(loaded.labelled_labels.tolist()) == sorted([3, *target.labels[10::10].tolist()])


@pytest.mark.parametrize("chosen", [range(3), range(0, 100, 5), range(100, 400, 15)], ids=["3 of one", "20", "omitted"])
def test_labels_of_some_classes_cost_no_class_its_clips(chosen):
    target, sources = table([100] * CLASSES, OFFSET), [table([100] * CLASSES)]
    labelled = Table(target.rows[list(chosen)], target.labels[list(chosen)])
    before, after = (recalls(fitted(target, sources, labelled=given), target) for given in (None, labelled))
    assert (after > before - 10).all()
    assert after.mean() > before.mean() - 2


@pytest.mark.parametrize("count", [1, 4])
def test_a_few_labels_bring_a_class_that_the_source_lacks(count):
    target, sources = table([40] * CLASSES, 0.3 * OFFSET, 2.5 * MEANS), [table([60] * (CLASSES - 1), means=2.5 * MEANS)]
    method = methods.create("ridge", Columns(Spec(WIDTH, 0), torch.ones(WIDTH)), CLASSES)
    method.fit(Tables(sources, target.rows, Table(target.rows[-count:], target.labels[-count:])))
    assert (recalls(refitted(method, target), table([100] * CLASSES, 0.3 * OFFSET, 2.5 * MEANS)) > 75).all()


def test_self_training_finds_what_only_the_targets_clusters_show():
    """The source's direction is weak in the target, which has a strong one of its own."""
    target = table([50] * CLASSES, means=0.5 * MEANS + 1.5 * MEANS.roll(10, 1))
    method = fitted(target)
    new = table([200] * CLASSES, means=0.5 * MEANS + 1.5 * MEANS.roll(10, 1))
    assert top1(method, new) > top1(unadapted(method), new) + 15


def test_no_matrix_grows_with_the_square_of_the_clips():
    target = table([25_000] * CLASSES, OFFSET)  # One of 100,000 x 100,000 would take 40 GB.
    assert top1(fitted(target), target) > 80


@pytest.mark.parametrize("counts", [[1], [2], [1, 1, 1, 1]])
def test_a_tiny_target_keeps_nearly_the_sources_answers(counts):
    method, new = fitted(table(counts)), table([100] * CLASSES)
    assert top1(method, new) == pytest.approx(top1(unadapted(method), new), abs=2)


def test_confidence_falls_when_the_parts_of_the_features_disagree():
    weights, signal = torch.randn(1024, CLASSES).repeat(4, 1), torch.randn(200, 1024)
    agreeing, unrelated = (
        confidence_factor(weights, rows, torch.tensor(1.0)) for rows in (signal.repeat(1, 4), torch.randn(200, 4096))
    )
    assert unrelated < 0.25 < 1 < agreeing


def test_a_verdict_needs_both_confidence_and_agreement_and_enough_clips():
    sure = 0.9 * torch.eye(CLASSES).repeat(10, 1) + 0.025
    assert verdict_on(sure, sure) == "good"
    assert verdict_on(sure, sure.roll(1, 1)) == verdict_on(unsure := sure.lerp(sure.mean(0), 0.7), unsure) == "poor"
    assert verdict_on(sure[:5], sure[:5]) == "unknown"


def test_a_sources_own_offset_is_not_taken_for_its_commonest_class():
    sources = [table([150, 10, 50, 50], 3 * MEANS.roll(10, 1)[0]), table([10, 150, 50, 50])]
    pooled, target = (
        [Table(*map(torch.cat, zip(*sources, strict=True)))],
        table([300] * CLASSES, 4 * MEANS.roll(10, 1)[0]),
    )
    assert top1(unadapted(fitted(target, sources)), target) > 5 + top1(unadapted(fitted(target, pooled)), target)


@given(st.integers(3, 12), st.integers(2, 12))
def test_the_held_out_scores_are_those_of_fitting_without_the_row(count, width):
    rows, targets, counts = torch.randn(count, width), torch.randn(count, 2), torch.rand(count) + 0.5
    without_first, _ = _ridge(rows[1:], targets[1:], counts[1:], 1.0)
    torch.testing.assert_close(_ridge(rows, targets, counts, 1.0)[1][0], rows[0] @ without_first, atol=1e-3, rtol=1e-3)


@given(st.lists(st.integers(1, 20), min_size=2, max_size=6))
def test_a_bias_gives_any_mix(counts):
    mix, logits = torch.tensor(counts) / sum(counts), torch.randn(40, len(counts))
    torch.testing.assert_close((logits + losses.bias_for_mix(logits, mix)).softmax(1).mean(0), mix, atol=1e-3, rtol=0)


def test_a_class_left_out_of_training_is_unfamiliar_and_an_offset_is_not():
    means, familiarity = (
        3 * torch.eye(CLASSES + 1, WIDTH).repeat_interleave(8, 1)[:, :WIDTH],
        Familiarity(CLASSES, WIDTH),
    )
    source, target = table([50] * CLASSES, means=means), table([100] * CLASSES + [20], 2, means)
    familiarity.learn_source(source.rows[:, 0], source.labels, torch.ones(WIDTH))
    familiarity.learn_target(target.rows[:, 0], one_hot(target.labels % CLASSES).float())
    flagged = (familiarity(target.rows[:, 0]) > UNFAMILIAR).float()
    assert flagged[:-20].mean() < 0.15 < 0.9 < flagged[-20:].mean()


NAMES = st.from_regex(r"[abé:_]([abé :_,]*[abé:_=])?", fullmatch=True)


@given(st.dictionaries(NAMES, st.integers(1, 99), min_size=1))
def test_a_typed_mix_arrives_as_shares(given):
    shares = shares_of(parse_mix(", ".join(f"{name.upper()} = {share}%" for name, share in given.items())), list(given))
    assert shares.tolist() == pytest.approx([share / sum(given.values()) for share in given.values()])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a=1", "every class"),
        ("a=1,a=2", "once"),
        ("a=1,c=1", "Unknown class 'c'"),
        ("a=0,b=0", "above 0"),
        ("a", "takes"),
    ],
)
def test_a_bad_mix_is_named(text, cause):
    with pytest.raises(AcanError, match=cause):
        shares_of(parse_mix(text), ["a", "b"])


def test_a_run_without_labels_says_what_can_be_known_and_adapts_again(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: ("night", "train", p[3]) if p[0] == "night" else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    printed = acan("train", *training_flags(tmp_path / "data", tmp_path / "run", *RIDGE))
    plain = train(tmp_path / "data", tmp_path / "plain", *RIDGE, "--set", "adapt=[]")
    after, before = (
        list(csv.DictReader((run / "predictions.csv").read_text().splitlines())) for run in (tmp_path / "run", plain)
    )
    changed = sum(new["class"] != old["class"] for new, old in zip(after, before, strict=True))
    assert f"changed the predicted class of {changed} of the 24 clips" in printed
    assert f"source, {sum(float(row['unfamiliarity']) > 1 for row in after)} of the 24 clips" in printed
    assert "acan cannot tell how well this model works" in printed
    assert f"rise {100 * sum(row['class'] == 'rise' for row in after) / 24:.0f}%" in printed

    mix = "--target-mix", "rise=1,fall=0,grow=0,shrink=0"
    command = "adapt", tmp_path / "run", "--data", tmp_path / "data", "--target", "night", "--out", tmp_path / "again"
    assert "predicted as rise 100%" in acan(*command, *mix)
    acan("report", tmp_path / "again", "--videos", 4)


def test_predict_answers_unknown_past_a_threshold(toy_run, toy_videos, tmp_path):
    videos = min(toy_videos.glob("night/train/*/*")), write_video(tmp_path / "noise.mp4", pictures(16, 48, 48))
    scores = [load_model(toy_run).predict(video).unfamiliarity for video in videos]
    rows = json.loads(acan("predict", toy_run, *videos, "--json", "--unknown-above", sum(scores) / 2))
    assert [row["class_name"] == "unknown" for row in rows] == [score == max(scores) for score in scores]


def test_a_fifth_of_the_statistics_is_the_targets_unless_it_is_even(toy_data, tmp_path):
    def variance(*flags):
        run = train(toy_data, tmp_path / flags[-1], "--method", "source-only", *flags)
        return weights_of(run)["method.encoder.lower.0.1.running_var"]

    held, full = variance("--target-mix", "unknown"), variance("--target-mix", "even")
    acan(
        "adapt",
        tmp_path / "even",
        "--data",
        toy_data,
        "--target",
        "day",
        "--out",
        tmp_path / "day",
        "--target-mix=even",
    )
    source = weights_of(tmp_path / "day")["method.encoder.lower.0.1.running_var"]
    assert not source.allclose(full, rtol=0.01)
    torch.testing.assert_close(held, 0.2 * full + 0.8 * source)


def test_any_method_meets_a_known_mix(toy_data, tmp_path):
    run = train(toy_data, tmp_path / "run", "--target-mix", "rise=97,fall=1,grow=1,shrink=1")
    assert {row["class"] for row in csv.DictReader((run / "predictions.csv").read_text().splitlines())} == {"rise"}
    assert "Unknown class 'hop'" in refusal("train", *training_flags(toy_data, tmp_path / "r", "--target-mix", "hop=1"))


def test_a_sweeps_runs_share_one_copy_of_the_frozen_weights(toy_data, toy_videos, tmp_path):
    (tmp_path / "small.yaml").write_text("extends: default\nencoder: small\nweights: none\n")
    sweep = "sweep", "--data", toy_data, "--direction", "day:night", "--recipe", tmp_path / "small.yaml", "--seeds", 1
    acan(*sweep, "--out", tmp_path / "sweep")
    (first,) = tmp_path.glob("sweep/*/*/seed-0")
    second = train(toy_data, tmp_path / "second", *RIDGE, "--shared-weights", tmp_path / "sweep/.acan-frozen")
    assert (first / "model/frozen.safetensors").samefile(second / "model/frozen.safetensors")
    assert not any(key.startswith("frozen.") for key in weights_of(first))
    row = next(csv.DictReader((first / "predictions.csv").read_text().splitlines()))
    prediction = load_model(first).predict(next(toy_videos.rglob(row["name"])))
    assert prediction.probabilities["rise"] == pytest.approx(float(row["p(rise)"]), abs=1e-4)
