"""`acan demo`"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from acan_data.errors import AcanError
from acan_train.cli.arguments import Assignments

_ROWS: dict[str, tuple[str, dict[str, object]]] = {
    "no-adaptation": ("No adaptation", {"method": "source-only", "normalise_by_domain": False, "adapt": []}),
    "source-only": ("The target's statistics alone", {"method": "source-only"}),
    "acan": ("ACAN, with those statistics", {"method": "acan"}),
}


def demo(
    out: Annotated[Path | None, Option(help="Keep the videos, the dataset and the runs in this folder.")] = None,
    assignments: Assignments = None,
) -> None:
    """Render a small synthetic dataset, then compare no adaptation, target statistics and ACAN. Downloads nothing."""
    from acan_data.building.build import build
    from acan_data.sources.synthetic import MOTIONS, synthetic_collection
    from acan_data.system.ownership import Outputs
    from acan_train import recipes
    from acan_train.runs.train import train

    overrides = recipes.parse_assignments(assignments or [])
    recipes.load("demo", overrides).for_training()  # Refuses a wrong key before anything is rendered.
    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        _claim(folder)
        rendered = synthetic_collection(Path(scratch, "rendered"))
        for record in rendered.records if out else ():
            kept = folder / "videos" / record.path.relative_to(Path(scratch, "rendered"))
            Outputs(folder).write(kept, record.path.read_bytes())
        build(lambda _: rendered, folder / "data")
        results = {
            name: train(folder / "data", "day", "night", folder / name, recipe="demo", set=overrides | row).metrics
            for name, (_, row) in _ROWS.items()
        }
    print(f"\nThe data is synthetic: shapes that {', '.join(MOTIONS)}. Chance is {100 / len(MOTIONS):.0f}%.")
    for name, metrics in results.items():
        print(f"{_ROWS[name][0] + ':':31}{metrics.scores and metrics.scores.describe(metrics.partial)}")
    print("One seed on rendered clips shows that the pipeline works, not which method is better.")


def _claim(folder: Path) -> None:
    """Only an earlier demo may be in the way: not someone's own videos, nor a dataset of them."""
    from acan_data.building.destination import check_replaceable
    from acan_data.store.manifest import MANIFEST, read_manifest
    from acan_data.system.ownership import Outputs, entries_under
    from acan_train.runs.folder import RunFolder

    Outputs(folder).claim(entries_under(folder / "videos"))
    check_replaceable(folder / "data")
    if (manifest := folder / "data" / MANIFEST).exists() and read_manifest(manifest).kind != "synthetic":
        raise AcanError(
            f"{folder / 'data'} is a dataset of your own, which the demo would replace. Choose another --out."
        )
    for name in _ROWS:
        RunFolder(folder / name).check_is_ours()
