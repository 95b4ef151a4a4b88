"""`acan demo`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from acan_train.cli.arguments import Assignments

_ROWS: dict[str, tuple[str, dict[str, object]]] = {
    "no-adaptation": (
        "No adaptation",
        {"method": "source-only", "normalise_by_domain": False, "target_statistics": False},
    ),
    "source-only": ("The target's statistics alone", {"method": "source-only"}),
    "acan": ("ACAN, with those statistics", {"method": "acan"}),
}


def demo(
    out: Annotated[Path | None, Option(help="Keep the videos, the dataset and the runs in this folder.")] = None,
    assignments: Assignments = None,
) -> None:
    """Render a small synthetic dataset, then compare no adaptation, target statistics and ACAN. Downloads nothing."""
    from acan_data.building.build import build
    from acan_data.dataset import open_dataset
    from acan_data.sources.synthetic import MOTIONS, synthetic_collection
    from acan_train import recipes
    from acan_train.evaluation.summary import describe_score
    from acan_train.training.experiment import Runtime
    from acan_train.training.runs import run
    from acan_train.training.task import Task

    overrides = recipes.parse_assignments(assignments or [])
    compared = {name: recipes.load("demo", overrides, row) for name, (_, row) in _ROWS.items()}
    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        build(lambda _: synthetic_collection(folder / "videos"), folder / "data")
        task = Task(open_dataset(folder / "data"), "day", "night")
        results = {name: run(recipe, task, folder / name, Runtime()) for name, recipe in compared.items()}
    print(f"\nThe data is synthetic: shapes that {', '.join(MOTIONS)}. Chance is {100 / len(MOTIONS):.0f}%.")
    for name, metrics in results.items():
        print(f"{_ROWS[name][0] + ':':31}{describe_score(metrics, 'target_')}")
    print("One seed on rendered clips shows that the pipeline works, not which method is better.")
