"""`acan demo`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from acan_train.cli.arguments import Assignments


def demo(
    out: Annotated[Path | None, Option(help="Keep the videos, the dataset and the runs in this folder.")] = None,
    assignments: Assignments = None,
) -> None:
    """Render a small synthetic dataset, then train source-only and ACAN on it. Downloads nothing."""
    from acan_data.building.build import build
    from acan_data.dataset import open_dataset
    from acan_data.sources.synthetic import MOTIONS, synthetic_collection
    from acan_train import recipes
    from acan_train.evaluation.summary import describe_run
    from acan_train.training.experiment import Runtime
    from acan_train.training.runs import run
    from acan_train.training.task import Task

    overrides = recipes.parse_assignments(assignments or [])
    compared = [recipes.load("demo", {"method": method}, overrides) for method in ("source-only", "acan")]
    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        build(lambda _: synthetic_collection(folder / "videos"), folder / "data")
        task = Task(open_dataset(folder / "data"), "day", "night")
        results = [run(recipe, task, folder / recipe.method, Runtime()) for recipe in compared]
    print(f"\nThe data is synthetic: shapes that {', '.join(MOTIONS)}. Chance is {100 / len(MOTIONS):.0f}%.")
    print(*map(describe_run, results), sep="\n")
    print("One seed on rendered clips shows that the pipeline works, not which method is better.")
