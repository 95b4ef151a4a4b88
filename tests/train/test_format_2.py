"""A dataset, runs, a checkpoint and models of format 2, from synthetic clips of 10 frames a second."""

import json
import shutil
import tarfile

import pytest
from support.commands import acan, assert_learned_the_same, needs_the_cpus_random_numbers
from support.reference import ROOT

from acan_train import load_model


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Each run's flags and its probabilities for clip.mp4. source-only has its checkpoint at step 2 of 4."""
    with tarfile.open(ROOT / "tests/fixtures/format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize("name", ["source-only", "ridge"])
def test_a_model_predicts_and_scores_as_it_did_and_adapts_again(expected, tmp_path, name):
    found = load_model(name).predict("clip.mp4").probabilities
    assert found == pytest.approx(expected[name]["probabilities"], abs=1e-5)
    scores = json.loads(acan("eval", name, "--data", "data", "--domain", "night", "--json"))
    assert scores["confusion"] == json.loads((tmp_path / name / "metrics.json").read_text())["target_confusion"]
    acan("adapt", name, "--data", "data", "--target", "night", "--out", "again", "--workers", 0)
    assert not (config := load_model("again").config).stride_by_time and not config.int8
    acan("report", name, "--videos", 4)


@needs_the_cpus_random_numbers
def test_a_cut_run_ends_on_the_frames_that_it_began_with(expected, tmp_path):
    shutil.copytree("source-only", "cut", ignore=shutil.ignore_patterns("model", "metrics.json"))
    acan("train", *expected["source-only"]["flags"].split(), "--out", "cut")
    assert_learned_the_same("cut", "source-only")


def test_a_saved_recipe_still_names_its_run(expected):
    flags = "--data", "data", "--source", "day", "--target", "night", "--out", "source-only"
    assert "top-1" in acan("train", *flags, "--recipe", "source-only/recipe.yaml")
