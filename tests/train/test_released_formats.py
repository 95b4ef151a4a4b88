"""A dataset, runs, checkpoints and models that release 0.1.0 wrote, from synthetic clips."""

import json
import shutil
import tarfile

import pytest
from support.commands import acan, assert_learned_the_same, needs_the_cpus_random_numbers, refusal, run_command
from support.reference import ROOT

from acan_train import load_model
from acan_train.runs.folder import RunFolder

RUNS = ["acan", "source-only", "laptop", "adapter"]


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """Each run's flags and its probabilities for clip.mp4. Every run has its checkpoint at step 2 of 4."""
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def resuming(run):
    return "--data", "data", "--source", "day", "--target", "night", "--recipe", f"{run}/recipe.yaml", "--out", run


def cut(tmp_path, name):
    return shutil.copytree(tmp_path / name, tmp_path / "cut", ignore=shutil.ignore_patterns("model", "metrics.json"))


@pytest.mark.parametrize("name", RUNS)
def test_a_model_predicts_and_scores_as_it_did(expected, tmp_path, name):
    assert load_model(name).predict("clip.mp4").probabilities == pytest.approx(
        expected[name]["probabilities"], abs=1e-4
    )
    scores = json.loads(acan("eval", name, "--data", "data", "--domain", "night", "--json"))
    assert scores["confusion"] == json.loads((tmp_path / name / "metrics.json").read_text())["target_confusion"]


@pytest.mark.parametrize("name", RUNS[1:])
@needs_the_cpus_random_numbers
def test_a_cut_run_goes_on_from_its_own_recipe_to_the_same_weights(expected, tmp_path, name):
    run = cut(tmp_path, name)
    assert "other code" not in acan("train", *resuming(run))
    assert_learned_the_same(run, name)


def test_a_flag_that_contradicts_a_cut_run_is_refused(expected, tmp_path):
    flags = resuming(cut(tmp_path, "laptop"))
    assert "seed: was 0, now 1" in refusal("train", *flags, "--seed", 1)


def test_acan_begun_under_the_old_loss_says_so_wherever_its_result_is_shown(expected, tmp_path):
    run = cut(tmp_path, "acan")
    _, printed, logged = run_command("train", *resuming(run))
    assert logged.index("begun with other code") < logged.index("Resuming from step 2")
    for text in (printed, (run / "model/README.md").read_text(), (run / "metrics.json").read_text()):
        assert "its loss may have changed part way" in text


def test_a_finished_run_of_the_old_loss_is_not_shown_as_current(expected, tmp_path):
    assert "revision 1, now built in, revision 2" in refusal("train", *resuming("acan"))
    assert "top-1" in acan("train", *resuming("laptop"))
    acan("report", "acan", "--data", "data")
    assert "Not current" in (tmp_path / "acan/report.html").read_text()


def test_an_adapter_keeps_the_rate_that_it_was_begun_with(expected, tmp_path):
    record = tmp_path / "adapter/run.json"
    record.write_text(record.read_text().replace('"weights": "none"', '"weights": "pretrained"'))
    assert RunFolder(tmp_path / "adapter").read_settings().recipe["optimizer"]["adapter_rate"] == 0.1


def test_a_dataset_verifies_and_a_sweeps_plan_opens(expected, tmp_path):
    assert "intact: 24 clips" in acan("verify", "data")
    acan("report", "sweep")
    assert "<td>demo</td>" in (tmp_path / "sweep/report.html").read_text()
