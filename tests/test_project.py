import ast
import os
import re
import sys

import pytest
from support.commands import COMMANDS, FLAG, flags_of, foreign_flags, spawn
from support.reference import ROOT


def imported_by(folder):
    trees = [ast.parse(path.read_text()) for path in (*(ROOT / folder).rglob("*.py"), *ROOT.glob(f"{folder}.py"))]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}


# Each package or module may import only those before it.
LAYERS = {
    "acan_data": "errors boxes copies spans records system video store sources benchmarks building loading interface",
    "acan_train": "plugins runtime losses linear encoders methods features events models evaluation learning "
    "adaptation recipes estimator runs sweeps reports review contract cli run",
}


def test_the_data_side_never_imports_the_trainer():
    assert not any(name.startswith("acan_train") for name in imported_by("acan_data"))


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_one_way(package):
    layers = LAYERS[package].split()
    assert set(layers) == {path.stem for path in (ROOT / package).iterdir()} - {"__init__", "__pycache__", "py"}
    for number, layer in enumerate(layers):
        used = {name.split(".")[1] for name in imported_by(f"{package}/{layer}") if name.startswith(f"{package}.")}
        assert used <= set(layers[: number + 1]), layer


def test_losses_import_only_torch():
    others = {
        name.split(".")[0] for name in imported_by("acan_train/losses") if not name.startswith("acan_train.losses")
    }
    assert others - sys.stdlib_module_names == {"torch"}


def test_no_module_beside_run_py_hides_a_standard_one():
    assert not {path.stem for path in (ROOT / "acan_train").iterdir()} & {*sys.stdlib_module_names, "datasets"}


def test_every_flag_in_a_message_exists():
    """`run_command` holds each message that a test meets against the flags of its own command, too."""
    commands = [*COMMANDS.commands.values(), *COMMANDS.commands["build"].commands.values()]
    trees = [ast.parse(path.read_text()) for path in ROOT.glob("acan_*/**/*.py") if path.name != "contract.py"]
    texts = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    named = {flag for text in texts if isinstance(text, str) for flag in re.findall(FLAG, text)}
    assert named - {flag for command in commands for flag in flags_of(command)} == {"--help"}
    assert foreign_flags(["build", "low-light"], "Use --domain or --out. See `acan eval --json`.") == {"--domain"}


SMALL_DEMO = """
from functools import partial
from acan_data.sources import synthetic
from acan_train.cli import main
synthetic.synthetic_collection = partial(synthetic.synthetic_collection, train_clips=4, test_clips=2)
main()
"""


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
    assert "review" in spawn(tmp_path / "site/bin/acan", "--help", **outside)
    assert (tmp_path / "site/acan_train/review/templates/review.js").exists()
    printed = spawn(sys.executable, "-c", SMALL_DEMO, "demo", "--set", "max_steps=3", **outside)
    assert "synthetic" in printed
    rows = [line.partition(":")[0] for line in printed.splitlines() if "top-1" in line]
    assert rows == ["No adaptation", "The target's statistics alone", "ACAN, with those statistics"]
