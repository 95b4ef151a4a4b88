"""`acan build`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from acan_data.manifest import Manifest

app = Typer(help="Turn raw videos into a dataset.", no_args_is_help=True)

Out = Annotated[Path, Option(help="The dataset's folder. An earlier dataset there is replaced on success.")]


@app.command()
def custom(
    source: Annotated[Path, Argument(help="A <domain>/<split>/<class>/<video> tree, or a CSV that lists videos.")],
    out: Out,
) -> None:
    """Your own videos."""
    from acan_data.building.build import build
    from acan_data.sources.custom import custom_collection

    _announce(build(custom_collection(source), out), out)


def _announce(manifest: Manifest, out: Path) -> None:
    print(f"Built {out} with {len(manifest.classes)} classes.")
    for name, domain in manifest.domains.items():
        for split, summary in domain.splits.items():
            print(
                f"  {name}/{split}: {summary.clips} clips, {summary.labelled} labelled, {summary.reencoded} re-encoded"
            )
