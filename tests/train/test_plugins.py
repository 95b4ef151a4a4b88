import os
import re
import shutil
import sys

from support.commands import BIN, spawn, training_flags
from support.reference import ROOT

from acan_train.runs.folder import RunFolder

NAMES = "min-entropy or mean-teacher or nearest-mean or one-layer"


def test_the_documented_package_installs_keeps_the_contract_and_trains(toy_data, toy_videos, tmp_path):
    for name, code in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL):
        (tmp_path / name).write_text(code)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    spawn(sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", tmp_path)
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path / "site"}
    checks = spawn(BIN / "pytest", "--pyargs", "acan_train.contract", "-k", NAMES, **installed)
    assert "11 passed" in checks
    for method, frozen in {"mean-teacher": 0, "nearest-mean": 1}.items():
        flags = training_flags(
            toy_data, tmp_path / method, "--method", method, "--set", f"encode_once={frozen}", steps=not frozen
        )
        assert "top-1" in spawn(BIN / "acan", "train", *flags, **installed)
    plugins = ["--method", "min-entropy", "--encoder", "one-layer", "--weights", "none"]
    spawn(BIN / "acan", "train", *training_flags(toy_data, tmp_path / "run", *plugins), **installed)
    assert RunFolder(tmp_path / "run").read_log()[-1]["entropy"] > 0
    assert "night_test" in spawn(
        BIN / "acan", "predict", tmp_path / "run", min(toy_videos.glob("night/test/*/*")), **installed
    )

    sweep = [BIN / "acan", "sweep", "--data", toy_data, "--direction", "day:night", "--seeds", 1, "--out", tmp_path]
    sweep += ["--recipe", tmp_path / "run/recipe.yaml", "--dry-run"]
    shutil.copytree(tmp_path / "run", tmp_path / "day-to-night/recipe/seed-0")
    assert RunFolder(tmp_path / "run").read_settings().plugins["method"].startswith("acan-example 1.0")
    assert spawn(*sweep, **installed).startswith("finished")
    edited = tmp_path / "site/acan_example.py"
    edited.write_text(edited.read_text().replace("context.ramp", "0.5"))
    assert spawn(*sweep, **installed).startswith("to run")
