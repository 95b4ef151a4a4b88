"""What makes a plugin another one, and what may make acan run a file."""

import shutil
import sys

import pytest
from support.commands import acan, refusal, train

from acan_train import methods
from acan_train.plugins.local import register

PLUGIN = """
from acan_train.methods.source_only import SourceOnly
from weighting import scale

class Mine(SourceOnly):
    def loss(self, batch, context):
        from terms.late import NAME
        return {NAME: scale(super().loss(batch, context)["classification"])}

class Other(SourceOnly):
    adapt = ()
"""
FILES = {
    "my.py": PLUGIN,
    "weighting.py": "import terms.factor\ndef scale(x): return terms.factor.FACTOR * x\ndef unused(): return 1\n",
    "terms/__init__.py": "",
    "terms/factor.py": "from .base import ONE\nFACTOR = 2 * ONE\n",
    "terms/base.py": "ONE = 1\n",
    "terms/late.py": "NAME = 'early'\n",
}


def written(folder):
    for name, code in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
    return f"{folder}/my.py:Mine"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "is_another"),
    [
        ("my.py", "return {NAME: scale(", "return {NAME: -scale(", True),
        ("weighting.py", "* x", "* x / 3", True),
        ("terms/base.py", "1", "100", True),
        ("terms/late.py", "early", "later on", True),
        ("my.py", "class Mine(SourceOnly):", '# A remark.\nclass Mine( SourceOnly ):\n    """Docs."""\n', False),
        ("my.py", "adapt = ()", "adapt = ('shot',)", False),
        ("weighting.py", "return 1", "return 22", False),
    ],
)
def test_a_plugin_is_the_code_that_it_can_run(tmp_path, file, old, new, is_another):
    before = methods.registry.version(name := register(plugin := written(tmp_path)))
    edit(tmp_path / file, old, new)
    assert register(plugin) == name
    assert (methods.registry.version(name) != before) == is_another


def test_an_edited_helper_runs_at_once_and_two_plugins_may_name_theirs_alike(tmp_path):
    def factor(plugin):
        return methods.load(register(plugin)).loss.__globals__["scale"](1)

    first, second = written(tmp_path / "first"), written(tmp_path / "second")
    edit(tmp_path / "second/terms/base.py", "1", "10")
    assert (factor(first), factor(second)) == (2, 20)
    edit(tmp_path / "first/terms/base.py", "1", "100")
    assert factor(first) == 200


def test_a_notebooks_plugin_is_its_methods_and_all_that_they_use(tmp_path, monkeypatch):
    def version(cell):
        exec(cell, notebook := {"__name__": "notebook"})
        return methods.registry.version(register(notebook["Mine"]))

    written(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name in [name for name in sys.modules if name.startswith(("weighting", "terms"))]:
        monkeypatch.delitem(sys.modules, name)  # An earlier test's.
    cell = PLUGIN.replace("scale(super()", "half(super()") + "HALF = 0.5\ndef half(x): return HALF * scale(x)\n"
    cell = cell.replace("    def loss", "    class Config(SourceOnly.Config):\n        weight: float = 3\n    def loss")
    assert version(cell) == version(f"# A remark.\n{cell}") != version(cell.replace("0.5", "0.25"))
    before = version(cell)
    edit(tmp_path / "terms/base.py", "1", "100")
    assert version(cell) != before


def test_a_sweep_drops_a_result_whose_code_changed_and_says_why(toy_data, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        f"extends: demo\nmethod: {written(tmp_path)}\nmax_steps: 1\nsize: 32\nadapt: []"
    )
    sweep = "sweep", "--data", toy_data, "--direction", "day:night", "--recipe", tmp_path / "mine.yaml", "--seeds", 1
    sweep += "--out", tmp_path / "out", "--workers", 0
    assert "seed 0: not run." in acan(*sweep, "--dry-run")
    assert "seed 0:" not in acan(*sweep)
    edit(tmp_path / "my.py", "class Mine", "# A remark.\nclass Mine")
    assert acan(*sweep, "--dry-run").startswith("finished")
    edit(tmp_path / "weighting.py", "* x", "* x / 3")
    assert "seed 0: changed since it was run: method." in acan(*sweep, "--dry-run")
    assert "changed since it was run" in (tmp_path / "out/results.csv").read_text()


@pytest.mark.parametrize(
    "line",
    [
        "method: trap.py:Mine",
        "encoder: ../theirs/trap.py:Mine",
        "beside: [{encoder: trap.py:Mine}]",
        "adapt: [trap.py:Mine]",
        "step_options: {'trap.py:Mine': {}}",
        "extends: more/other.yaml",
        "extends: ../outside.yaml",
    ],
)
def test_nothing_in_a_runs_folder_makes_acan_run_a_file(toy_run, toy_data, tmp_path, line):
    theirs = shutil.copytree(toy_run, tmp_path / "theirs")
    (theirs / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (theirs / "more").mkdir()
    (theirs / "more/other.yaml").write_text("method: ../trap.py:Mine")
    (tmp_path / "outside.yaml").write_text("method: theirs/trap.py:Mine")
    (theirs / "recipe.yaml").write_text(line)
    (tmp_path / "own.yaml").write_text("extends: theirs/recipe.yaml")
    flags = "--data", toy_data, "--source", "day", "--target", "night", "--out", tmp_path / "run"
    for recipe in (theirs / "recipe.yaml", tmp_path / "own.yaml"):
        assert "runs no code that came with a run" in refusal("train", *flags, "--recipe", recipe)
    assert not (tmp_path / "ran").exists()


def test_a_runs_recipe_still_repeats_it_with_the_users_own_plugin(toy_data, tmp_path):
    run = train(toy_data, tmp_path / "run", "--method", written(tmp_path))
    flags = "--data", toy_data, "--source", "day", "--target", "night", "--workers", 0
    assert "Mine@" in acan("train", *flags, "--recipe", run / "recipe.yaml", "--out", tmp_path / "again")
