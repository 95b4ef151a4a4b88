"""`acan build`"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from acan_data.records import MAX_SHORT_SIDE, Collection
from acan_train.cli.datasets import print_partial

app = Typer(help="Turn raw videos into a dataset.", no_args_is_help=True)

Out = Annotated[Path, Option(help="The dataset's folder. An earlier dataset there is replaced on success.")]
Raw = Annotated[Path, Option(help="The download: an archive, or a folder that holds it, packed or not.")]
Lists = Annotated[Path | None, Option(help="Where the official split files are, if not with the videos.")]
AllowMissing = Annotated[
    bool, Option("--allow-missing", help="Leave out missing or broken clips, and mark the dataset partial.")
]


@app.command()
def custom(
    source: Annotated[Path, Argument(help="A <domain>/<split>/<class>/<video> tree, or a CSV that lists videos.")],
    out: Out,
    short_side: Annotated[int, Option(min=16, help="Scale larger videos down to this short side.")] = MAX_SHORT_SIDE,
    allow_missing: AllowMissing = False,
) -> None:
    """Your own videos."""
    from acan_data.sources.custom import custom_collection

    _build(lambda scratch: custom_collection(source), out, short_side, allow_missing)


@app.command()
def ucf_hmdb_full(ucf101: Raw, hmdb51: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False) -> None:
    """UCF-HMDB_full: 12 classes, domains ucf and hmdb."""
    _benchmark("ucf-hmdb-full", {"ucf101": ucf101, "hmdb51": hmdb51}, lists, out, allow_missing)


@app.command()
def hmdb_arid(hmdb51: Raw, arid: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False) -> None:
    """HMDB-ARID: 11 classes, domains hmdb and arid."""
    _benchmark("hmdb-arid", {"hmdb51": hmdb51, "arid": arid}, lists, out, allow_missing)


@app.command()
def ucf_hmdb_partial(
    ucf101: Raw, hmdb51: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False
) -> None:
    """UCF-HMDB_partial: 14 classes in ucf and hmdb, 7 in hmdb-partial and ucf-partial."""
    _benchmark("ucf-hmdb-partial", {"ucf101": ucf101, "hmdb51": hmdb51}, lists, out, allow_missing)


@app.command()
def hmdb_arid_partial(
    hmdb51: Raw, arid: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False
) -> None:
    """HMDB-ARID_partial: 10 classes in hmdb and arid, 5 in arid-partial and hmdb-partial."""
    _benchmark("hmdb-arid-partial", {"hmdb51": hmdb51, "arid": arid}, lists, out, allow_missing)


@app.command()
def daily_da(hmdb51: Raw, arid: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False) -> None:
    """Daily-DA's hmdb and arid domains: 8 classes."""
    _benchmark("daily-da", {"hmdb51": hmdb51, "arid": arid}, lists, out, allow_missing)


@app.command()
def low_light(
    source: Annotated[Path, Argument(help="One labelled domain, as a folder tree or a CSV like `custom` takes.")],
    out: Out,
    recording: Annotated[
        str | None,
        Option(help="A regular expression whose first group, in a clip's name, names the video it was cut from."),
    ] = None,
    allow_missing: AllowMissing = False,
) -> None:
    """Any labelled videos as domains lit and dark: real footage, synthetic shift."""
    from acan_data.sources.custom import custom_collection
    from acan_data.sources.low_light import Camera, low_light_collection

    _build(partial(low_light_collection, custom_collection(source), recording, Camera()), out, None, allow_missing)


@app.command()
def hmdb_low_light(hmdb51: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False) -> None:
    """Ten HMDB51 classes as domains lit and dark: real footage, synthetic shift."""
    from acan_data.benchmarks.hmdb_low_light import hmdb_low_light_collection

    _build(partial(hmdb_low_light_collection, hmdb51, lists), out, None, allow_missing)


def _benchmark(name: str, raw: dict[str, Path], lists: Path | None, out: Path, allow_missing: bool) -> None:
    from acan_data.benchmarks.collect import benchmark_collection

    _build(partial(benchmark_collection, name, raw, lists), out, None, allow_missing)


def _build(collect: Callable[[Path], Collection], out: Path, short_side: int | None, allow_missing: bool) -> None:
    from acan_data.building.build import build

    manifest = build(collect, out, short_side=short_side, allow_missing=allow_missing)
    print(f"Built {out} with {len(manifest.classes)} classes.")
    for domain, split, summary in manifest.splits():
        print(f"  {domain}/{split}: {summary.clips} clips, {summary.labelled} labelled, {summary.reencoded} re-encoded")
    print_partial(manifest.partial)
