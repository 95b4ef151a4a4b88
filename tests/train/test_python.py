"""The toolkit from Python: functions, plugins in a file, the estimator, and the example."""

import json
import runpy
import shutil
import sys

import numpy as np
import pytest
import torch
from support.commands import acan, refusal, run_command, same_weights, spawn, train, training_flags
from support.reference import ROOT
from support.videos import copy_tree

import acan_data
import acan_train
from acan_data import AcanError
from acan_train import AdaptiveClassifier, load_model
from acan_train.plugins import local

RIDGE = {"recipe": "default", "encoder": "small", "weights": "none", "precision": "fp32", "log_with": "none"}
QUICK = {"recipe": "demo", "max_steps": 4, "batch_size": 4, "size": 32, "test_clips": 2, "workers": 0}
PLUGINS = """
from acan_train.adaptation import Step
from acan_train.encoders.small import SmallEncoder
from acan_train.methods.source_only import SourceOnly

class Mine(SourceOnly):
    pass

class Eyes(SmallEncoder):
    pass

class Favour(Step):
    class Config(Step.Config):
        label: int = 0

    def __call__(self, model, target):
        model.method.classifier.linear.bias.data[self.config.label] += 100
        return model
"""
WITHOUT_A_GUARD = """
import multiprocessing, sys
import acan_data, acan_train
multiprocessing.set_start_method("spawn")
print("once")
data = acan_data.build({"day": sys.argv[1] + "/day", "night": sys.argv[1] + "/night"}, out="data")
acan_train.train(data, "day", "night", "run", recipe="demo", max_steps=1, size=32, workers=1, adapt=[], log_with=[])
"""


def test_the_functions_give_what_the_commands_give_and_print_nothing(toy_videos, toy_data, tmp_path, capsys):
    data = acan_data.build({name: str(toy_videos / name) for name in ("day", "night")}, out=str(tmp_path / "data"))
    assert data.manifest.checksum == acan_data.open_dataset(toy_data).manifest.checksum
    run = acan_train.train(data, source="day", target="night", out=str(tmp_path / "run"), **QUICK)
    assert acan_train.evaluate(run.model, data, "night").top1 == run.metrics.target_top1
    before = {key: value.clone() for key, value in run.model.state_dict().items()}
    again = acan_train.adapt(run.model, data, target="day", out=tmp_path / "later")
    assert (again.model.config.domain, run.model.config.domain) == ("day", "night")
    torch.testing.assert_close(run.model.state_dict(), before, rtol=0, atol=0)
    assert capsys.readouterr().out == ""
    assert same_weights(run.path, train(toy_data, tmp_path / "command"))


def test_a_script_needs_no_main_guard(toy_videos, tmp_path):
    videos = copy_tree(toy_videos, tmp_path / "videos", lambda parts: parts if "_0." in parts[3] else None)
    (tmp_path / "script.py").write_text(WITHOUT_A_GUARD)
    assert spawn(sys.executable, "script.py", videos, cwd=tmp_path) == "once\n"


@pytest.mark.parametrize("flags", [QUICK, RIDGE], ids=["statistics", "self-training"])
def test_the_model_before_its_steps_is_kept_and_adapting_again_changes_nothing(toy_data, tmp_path, flags):
    run = acan_train.train(toy_data, "day", "night", tmp_path / "run", **flags)
    again = acan_train.adapt(run, toy_data, "night", tmp_path / "again")
    torch.testing.assert_close(again.model.state_dict(), run.model.state_dict())
    undone = acan_train.adapt(again, toy_data, "night", tmp_path / "undone", adapt=[])
    torch.testing.assert_close(undone.model.state_dict(), run.model.unadapted().state_dict())
    assert run.model.before_steps.keys() & {"method.weights", "method.encoder.top.1.running_var"}


def test_a_step_that_trains_can_follow_a_method_that_does(toy_data, tmp_path):
    run = acan_train.train(toy_data, "day", "night", tmp_path, **QUICK, adapt=["statistics", "shot"])
    assert "method.encoder.top.0.weight" in run.model.before_steps
    assert "pcd" in (tmp_path / "log.jsonl").read_text()
    assert "pseudo_labels" in (tmp_path / "checkpoints/shot/log.jsonl").read_text()


@pytest.mark.parametrize(
    ("start", "settings", "cause"),
    [
        (
            RIDGE,
            {"set": ["optimizer.learning_rate=0.5"]},
            "optimizer.learning_rate: it is only for runs that take gradient steps",
        ),
        (RIDGE, {"flip": True}, "flip: only the centre view"),
        (RIDGE, {"adapt": [], "target_mix": "even"}, "target_mix: the run has no adaptation step"),
        (QUICK, {"optimizer": {"milestones": [0.5]}}, "optimizer.milestones: the schedule"),
        (QUICK, {"encode_once": 1, "frozen_stages": 1}, "frozen_stages: encode_once"),
        (QUICK, {"max_stpes": 1}, "max_stpes: unknown key"),
        (QUICK, {"labels": "absent.csv"}, "absent.csv"),
        (QUICK, {"method": "absent.py:Mine"}, "absent.py does not exist"),
        (QUICK, {"method": dict}, "not a subclass of Method"),
    ],
)
def test_a_setting_that_is_wrong_or_would_do_nothing_is_named(toy_data, tmp_path, start, settings, cause):
    with pytest.raises(AcanError, match=cause):
        acan_train.train(toy_data, "day", "night", tmp_path / "run", **start | settings)
    assert not (tmp_path / "run").exists()


def test_plugins_in_a_file_need_no_install_and_no_model_names_the_file(toy_data, toy_videos, tmp_path, monkeypatch):
    (file := tmp_path / "my.py").write_text(PLUGINS)
    flags = "--method", f"{file}:Mine", "--encoder", f"{file}:Eyes", "--weights", "none"
    steps = "--set", f"adapt=[{file}:Favour]", "--set", f"step_options={{'{file}:Favour': {{label: 2}}}}"
    run, video = train(toy_data, tmp_path / "run", *flags, *steps), min(toy_videos.glob("night/test/*/*"))
    assert not any(b"my.py" in path.read_bytes() for path in run.glob("model/*"))
    monkeypatch.setattr(local, "_classes", {})  # As in a new process.
    assert load_model(run).predict(video).label == 2

    monkeypatch.setattr(local, "_classes", {})
    file = file.rename(tmp_path / "moved.py")
    assert "needs the plugin" in refusal("predict", run, video)
    monkeypatch.setenv("ACAN_PLUGINS", str(file))
    assert "rise" in acan("predict", run, video)

    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{PLUGINS}")
    config = shutil.copytree(run / "model", tmp_path / "foreign") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"method": f"{tmp_path}/trap.py:Mine"}))
    assert "Unknown method" in refusal("predict", tmp_path / "foreign", video)
    assert not (tmp_path / "ran").exists()


def test_a_class_that_defines_fit_has_to_be_a_table_method(toy_data, tmp_path):
    class Former(acan_train.methods.Method):
        fit = None

    with pytest.raises(AcanError, match="has to be TableMethod"):
        acan_train.train(toy_data, "day", "night", tmp_path, method=Former)

    class Widths(acan_train.methods.TableMethod):
        def fit(self, tables):
            assert tables.target.shape == (16, 1, 64)

        def predict(self, rows):
            return rows[:, :4]

    run = acan_train.train(toy_data, "day", "night", tmp_path, method=Widths, encoder="small", weights="none")
    assert (run.metrics.steps, run.metrics.adapt) == (0, [])
    with pytest.raises(AcanError, match="no `refit`"):
        acan_train.adapt(run, toy_data, "night", tmp_path / "again")


def test_a_run_begins_by_saying_what_it_uses(toy_data, tmp_path):
    lines = run_command("train", *training_flags(toy_data, tmp_path))[2].splitlines()
    assert [" ".join(line.split()) for line in lines[:3]] == [
        *("Method: acan, 4 training steps", "Encoders: small", "Adaptation steps: statistics")
    ]


def test_the_estimator_on_a_models_features_is_that_model(toy_data, toy_videos, tmp_path):
    model = acan_train.train(toy_data, "day", "night", tmp_path, **RIDGE).model
    day, night, test = (sorted(toy_videos.glob(f"{place}/*/*")) for place in ("day/train", "night/train", "night/test"))
    estimator = AdaptiveClassifier().fit(model.embed(day), [path.parent.name for path in day], model.embed(night))
    expected = [list(prediction.probabilities.values()) for prediction in model.predict(test)]
    np.testing.assert_allclose(estimator.predict_proba(model.embed(test)), expected, atol=2e-3)
    assert model.embed(test[0]).shape == (64,)


def test_the_example_goes_from_two_folders_to_a_plot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "examples/day_to_night.py"))
    assert found["after"].top1 > found["before"].top1 + 10
    assert (tmp_path / "example/features.png").stat().st_size > 10_000
