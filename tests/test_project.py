import ast
import os
import sys

import pytest
from support.commands import spawn
from support.reference import ROOT


def imported_by(folder):
    trees = [ast.parse(path.read_text()) for path in (ROOT / folder).rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}


LATER_STAGES = (
    "acan_train.sweeps",
    "acan_train.reports",
    "acan_train.training",
    "acan_train.evaluation",
    "acan_train.cli",
)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("acan_data", ("acan_train",)),
        ("acan_data/video", ("acan_data.sources", "acan_data.building", "acan_data.loading")),
        ("acan_data/building", ("acan_data.sources", "acan_data.loading")),
        ("acan_data/loading", ("acan_data.sources", "acan_data.building")),
        ("acan_train/encoders", ("acan_train.methods", *LATER_STAGES)),
        ("acan_train/methods", LATER_STAGES),
        ("acan_train/evaluation", ("acan_train.training", "acan_train.sweeps", "acan_train.reports", "acan_train.cli")),
        ("acan_train/training", ("acan_train.sweeps", "acan_train.reports", "acan_train.cli")),
        ("acan_train/sweeps", ("acan_train.reports", "acan_train.cli")),
    ],
)
def test_imports_point_one_way(folder, forbidden):
    assert [name for name in imported_by(folder) if name.startswith(forbidden)] == []


def test_losses_import_only_torch():
    others = {
        name.split(".")[0] for name in imported_by("acan_train/losses") if not name.startswith("acan_train.losses")
    }
    assert others - sys.stdlib_module_names == {"torch"}


def test_no_module_beside_run_py_hides_a_standard_one():
    assert not {path.stem for path in (ROOT / "acan_train").iterdir()} & {*sys.stdlib_module_names, "datasets"}


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    spawn(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    spawn(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--target",
        "site",
        *tmp_path.glob("*.whl"),
        cwd=tmp_path,
    )
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert str(tmp_path) in spawn(sys.executable, "-c", "import acan_data; print(acan_data.__file__)", **outside)
    printed = spawn(tmp_path / "site/bin/acan", "demo", "--set", "max_steps=3", **outside)
    assert "synthetic" in printed
    rows = [line.partition(":")[0] for line in printed.splitlines() if "top-1" in line]
    assert rows == ["No adaptation", "The target's statistics alone", "ACAN, with those statistics"]
