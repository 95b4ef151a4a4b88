import math

import pytest
import torch
from support.commands import acan, refusal, same_weights, train, training_flags
from support.videos import copy_tree

from acan_train.evaluation.selection import choose, collapse_warning, information, nuclear_norm, points_lost
from acan_train.runs.folder import RunFolder

SPREAD, UNSURE, COLLAPSED = torch.eye(4).repeat(5, 1), torch.full((20, 4), 0.25), torch.eye(4)[[0] * 20]


def test_unlabelled_scores_reward_only_predictions_that_are_both_confident_and_varied():
    assert [information(p) for p in (SPREAD, UNSURE, COLLAPSED)] == pytest.approx([math.log(4), 0, 0], abs=1e-5)
    assert [nuclear_norm(p) for p in (SPREAD, UNSURE, COLLAPSED)] == pytest.approx([1, 0.25, 0.5], abs=1e-5)


def test_collapse_is_warned_of():
    assert collapse_warning(SPREAD, list("abcd")) is None
    assert "100% are 'a'" in collapse_warning(COLLAPSED, list("abcd"))
    assert collapse_warning(torch.eye(2)[[0] * 19 + [1]], list("ab"))


def test_each_rule_picks_its_own_best_and_is_charged_the_oracles_lead():
    scores = {
        10: {"information": 0.9, "oracle": 50},
        20: {"information": 0.2, "oracle": 70},
        30: {"information": 0.5, "oracle": 65},
    }
    assert [choose(scores, rule) for rule in ("last", "information", "oracle")] == [30, 10, 20]
    assert points_lost(scores) == {"last": 5, "information": 20}


def test_comparing_rules_reports_them_all_and_leaves_the_model_alone(toy_data, tmp_path):
    flags = ["--max-steps", 30, "--set", "snapshots=3"]
    compared = train(toy_data, tmp_path / "compared", *flags, "--set", "compare_selection=true")
    assert same_weights(compared, train(toy_data, tmp_path / "plain", *flags[:2]))
    metrics = RunFolder(compared).read_metrics().flat()
    assert set(metrics["points_lost_to_oracle"]) == {"last", "source-validation", "nuclear-norm", "information"}
    assert [row["step"] for row in metrics["snapshots"]] == [10, 20, 30]
    assert metrics["snapshots"][-1]["oracle"] == metrics["target_top1"]

    oracle = RunFolder(train(toy_data, tmp_path / "oracle", *flags, "--set", "selection=oracle")).read_metrics().flat()
    assert oracle["target_top1"] == max(row["oracle"] for row in metrics["snapshots"])
    assert "oracle" in RunFolder(tmp_path / "oracle").read_metrics().describe()
    assert not (tmp_path / "oracle/snapshots").exists()


@pytest.mark.parametrize("rule", ["source-validation", "nuclear-norm", "information"])
def test_a_rule_picks_the_same_model_with_no_target_labels_at_all(toy_videos, toy_data, tmp_path, rule):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda p: (*p[:2], p[3]) if p[0] == "night" else p)
    acan("build", "custom", videos, "--out", tmp_path / "data")
    flags = ["--method", "infomax", "--max-steps", 6, "--set", f"selection={rule}", "--set", "snapshots=3"]
    assert same_weights(
        train(toy_data, tmp_path / "with", *flags), train(tmp_path / "data", tmp_path / "without", *flags)
    )
    assert "needs labels" in refusal(
        "train", *training_flags(tmp_path / "data", tmp_path / "r", "--set", "selection=oracle")
    )


def test_a_table_says_where_the_oracle_is_used(toy_data, tmp_path):
    command = [
        "sweep",
        "--data",
        toy_data,
        "--direction",
        "day:night",
        "--recipe",
        "demo",
        "--out",
        tmp_path,
        "--dry-run",
    ]
    acan(*command, "--set", "selection=oracle")
    assert all("demo (oracle)" in (tmp_path / f"results.{suffix}").read_text() for suffix in ("md", "csv", "tex"))
