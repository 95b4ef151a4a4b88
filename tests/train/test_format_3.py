"""Runs, a checkpoint, models and a sweep of format 3, from synthetic clips."""

import json
import shutil
import tarfile

import pytest
from support.commands import acan, assert_learned_the_same, needs_the_cpus_random_numbers, refusal
from support.reference import ROOT

from acan_train import load_model

RUNS = ["ridge", "acan", "adapted"]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Each run's command, and its answer for clip.mp4. acan has its checkpoint at step 2 of 4."""
    with tarfile.open(ROOT / "tests/fixtures/format-3.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_model_predicts_as_it_did_and_its_run_counts_as_finished(expected, tmp_path, name):
    found, before = load_model(name).predict("clip.mp4"), (tmp_path / name / "metrics.json").read_bytes()
    assert found.probabilities == pytest.approx(expected[name]["probabilities"], abs=1e-5)
    assert found.unfamiliarity == pytest.approx(expected[name]["unfamiliarity"], rel=1e-3)
    command = *expected[name]["command"].split(), "--recipe", f"{name}/recipe.yaml", "--out", name
    assert "top-1" in acan(*command) and (tmp_path / name / "metrics.json").read_bytes() == before


@pytest.mark.parametrize("name", RUNS)
@needs_the_cpus_random_numbers
def test_a_run_that_is_cut_or_repeated_ends_with_the_same_weights(expected, name):
    shutil.copytree(name, "cut", ignore=shutil.ignore_patterns("model", "metrics.json"))
    acan(*expected[name]["command"].split(), "--recipe", f"{name}/recipe.yaml", "--out", "cut")
    assert_learned_the_same("cut", name)


def test_a_model_that_knows_too_little_for_self_training_says_so(expected):
    flags = "--data", "data", "--target", "night", "--out", "again", "--set", "adapt=[self-training]"
    assert "Train it again" in refusal("adapt", "acan", *flags)


def test_a_sweep_opens_and_is_the_same_sweep(expected, tmp_path):
    acan("report", "sweep")
    flags = "--data", "data", "--direction", "day:night", "--recipe", "demo", "--seeds", 1, "--out", "sweep"
    assert "sweep/results.md" in acan("sweep", *flags, "--dry-run")
