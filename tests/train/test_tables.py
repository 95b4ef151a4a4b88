import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from acan_train.evaluation.paired import paired_interval
from acan_train.evaluation.scores import Scores
from acan_train.runs.metrics import Metrics
from acan_train.sweeps.paper import TABLES
from acan_train.sweeps.plan import Direction, Plan
from acan_train.sweeps.rows import choose_baselines, knowledge_of, load_rows
from acan_train.sweeps.tables import write_tables

CUSTOM = Direction(source="day", target="night", data="", kind="custom", checksum="", partial=[])
SCORES = Scores(
    top1=0, top1_interval=(0, 0), mean_class_accuracy=0, split="test", videos=100, class_accuracy={}, confusion=[]
)
FACTS = dict.fromkeys(("method", "encoder", "source", "target", "selection", "batchnorm_statistics"), "")
FACTS |= {"seed": 0, "steps": 0, "selected_step": 0, "points_lost_to_oracle": None, "uses_target_labels": False}
FACTS |= {"sources": [], "snapshots": [], "partial": [], "normalisation": {}, "dataset": {}}


def unpadded(markdown):
    return re.sub(" +", " ", markdown)


def table_of(rows, scores, out, direction=CUSTOM, baseline=None):
    """Made-up runs on 100 videos, of which each gets the first so many right. One at 25 has collapsed."""
    plan = Plan(
        name="t", recipes=rows, baselines=choose_baselines(rows, baseline), directions=[direction], seeds=[0, 1, 2]
    )
    for row, values in scores.items():
        for job, score in zip(plan.jobs_of(row, direction, out), values, strict=False):
            with job.folder.claim(job.settings, {}):
                job.folder.predictions.write_text("label,class\n" + "a,a\n" * score + "a,b\n" * (100 - score))
                scores = SCORES.model_copy(update={"top1": score})
                job.folder.finish(Metrics(**FACTS, scores=scores, collapse_warning="few" if score == 25 else None))
    return unpadded(write_tables(plan, out))


@pytest.mark.parametrize("partial", [[], ["3 clips are missing"]])
def test_a_table_works_out_gain_and_gap_and_quotes_the_paper_only_for_the_full_benchmark(tmp_path, partial):
    direction = Direction(source="hmdb", target="arid", data="", kind="hmdb-arid", checksum="", partial=partial)
    scores = {"paper/source-only": [40, 40], "paper/acan": [50, 50, 62], "paper/target-only": [80]}
    markdown = table_of(load_rows(TABLES["VII"].recipes, {}, {}), scores, tmp_path, direction)
    paired_on_two_seeds = "| paper/acan | 54.0 ± 6.9 | 3 | 100 | +10.0 | +4.0 to +16.0 | paper/source-only | 25% | "
    paired_on_two_seeds += "only its unlabelled clips |"
    assert paired_on_two_seeds + ("\n" if partial else " 58.0 |\n") in markdown
    assert "| paper/acan-l2-norm | not run | | | |" in markdown
    assert ("3 clips are missing" in markdown) == bool(partial)


def test_a_gain_is_taken_against_the_named_row_or_else_the_most_alike_control(tmp_path):
    rows = load_rows(["demo"], {}, {}, ["max_steps=5,400", "method=source-only,acan"])
    weak, _, control, acan = rows
    scores = {weak: [25], control: [55], acan: [60]}
    markdown = table_of(rows, scores, tmp_path)
    assert f"| {acan} | 60.0 | 1 | 100 | +5.0 | +0.7 to +9.3 | {control} |" in markdown
    assert f"| {weak} | 25.0 | 1 (1 collapsed) |" in markdown
    assert f"{acan} differs" not in markdown
    markdown = table_of(rows, scores, tmp_path, baseline=weak)
    assert "| +35.0 |" in markdown
    assert f"{acan} differs from {weak} in these settings, which are not the method's: max_steps." in markdown


def test_a_table_says_what_each_row_knew():
    rows = load_rows(["demo"], {}, {}, ["target_mix=unknown,even", "method=acan,infomax,target-only"])
    assert list(map(knowledge_of, rows.values())) == [
        *("only its unlabelled clips", even := "that its classes are even", "its training labels"),
        *(even, even, f"its training labels, {even}"),
    ]


def test_all_directions_together_count_each_target_video_once(tmp_path):
    rows = load_rows(["demo"], {}, {}, ["method=source-only,acan"])
    scores = {("a", "x"): (40, 50), ("b", "x"): (60, 80), ("a", "y"): (20, 21)}
    directions = [Direction(source=s, target=t, data="", kind="", checksum="", partial=[]) for s, t in scores]
    for direction, own in zip(directions, scores.values(), strict=True):
        table_of(rows, {row: [score] for row, score in zip(rows, own, strict=True)}, tmp_path, direction)
    plan = Plan(name="all", recipes=rows, baselines=choose_baselines(rows, None), directions=directions, seeds=[0])
    assert (
        "| demo method=acan | 43.0 | 1 | 200 | +8.0 |"
        in unpadded(write_tables(plan, tmp_path)).partition("All directions")[2]
    )


def test_each_of_table_threes_rows_has_the_baseline_of_its_own_encoder():
    baselines = choose_baselines(load_rows(TABLES["III"].recipes, {}, {}), None)
    assert (baselines["paper/acan"], baselines["paper/acan-i3d"]) == ("paper/source-only", "paper/source-only-i3d")
    assert "paper/ta3n" not in baselines


def test_no_share_is_given_of_a_gap_that_may_be_nothing(tmp_path):
    rows = load_rows(["demo"], {}, {}, ["method=source-only,acan,target-only"])
    markdown = table_of(rows, dict(zip(rows, [[40, 43], [34, 35], [39, 46]], strict=True)), tmp_path)
    assert "| -7.0 |" in markdown
    assert "% |" not in markdown


@given(st.lists(st.sampled_from([-1.0, 0.0, 1.0]), min_size=2).filter(lambda values: len(set(values)) > 1))
def test_with_one_seed_the_interval_is_the_paired_t_tests(differences):
    expected = ttest_1samp(differences, 0).confidence_interval()
    assert paired_interval(np.array([differences])) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(("by_seed", "by_video"), [(0, 0), (0, 1), (0.1, 0.5), (0.5, 0.3)])
def test_the_interval_covers_the_true_gain_whether_seeds_or_videos_vary_more(by_seed, by_video):
    rng = np.random.default_rng(0)
    draws = (
        rng.normal(0, by_seed, (3, 1)) + rng.normal(0, by_video, 100) + rng.normal(size=(3, 100)) for _ in range(1000)
    )
    assert 0.92 < np.mean([low < 0 < high for low, high in map(paired_interval, draws)]) < 0.99
