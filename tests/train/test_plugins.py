import os
import re
import sys

from support.commands import BIN, spawn
from support.reference import ROOT

NAMES = "min-entropy or mean-teacher or nearest-mean or one-layer"

USING_THEM = """
import pathlib, shutil, sys
import acan_example
from support.commands import acan, train
from acan_train.runs.folder import RunFolder

data, videos = map(pathlib.Path, sys.argv[1:])
train(data, "teacher", "--method", "mean-teacher", "--set", "adapt=[statistics, equal-use]")
train(data, "mean", "--method", "nearest-mean", "--set", "encode_once=1", steps=False)
run = train(data, pathlib.Path("run"), "--method", "min-entropy", "--encoder", "one-layer", "--weights", "none")
assert RunFolder(run).read_log()[-1]["entropy"] > 0
assert RunFolder(run).read_settings().plugins["method"].startswith("acan-example 1.0")
for name in ("teacher", "mean", "run"):
    assert "night_test" in acan("predict", name, min(videos.glob("night/test/*/*")))

sweep = "sweep", "--data", data, "--direction", "day:night", "--seeds", 1, "--out", ".", "--dry-run"
shutil.copytree(run, "day-to-night/recipe/seed-0")
assert acan(*sweep, "--recipe", "run/recipe.yaml").startswith("finished")
edited = pathlib.Path(acan_example.__file__)
edited.write_text(edited.read_text().replace("context.ramp", "0.5"))
assert acan(*sweep, "--recipe", "run/recipe.yaml").startswith("to run")
print("installed")
"""


def test_the_documented_package_installs_keeps_the_contract_and_trains(toy_data, toy_videos, tmp_path):
    for name, code in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL):
        (tmp_path / name).write_text(code)
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    spawn(sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site", tmp_path)
    installed = {"env": os.environ | {"PYTHONPATH": f"{tmp_path}/site:{ROOT}/tests"}, "cwd": tmp_path / "site"}
    checks = spawn(BIN / "pytest", "--pyargs", "acan_train.contract", "-k", NAMES, **installed)
    assert "11 passed" in checks
    assert "installed" in spawn(sys.executable, "-c", USING_THEM, toy_data, toy_videos, **installed)
