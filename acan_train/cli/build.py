"""`acan build`"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

import acan_data
from acan_data.errors import AcanError
from acan_train.cli.arguments import Columns, Fps, Region, Roots, seconds
from acan_train.cli.datasets import print_partial

if TYPE_CHECKING:
    from acan_data.records import Collection
    from acan_data.store.manifest import Manifest

app = Typer(help="Turn raw videos into a dataset.", no_args_is_help=True)

Out = Annotated[Path, Option(help="The dataset's folder. An earlier dataset there is replaced on success.")]
Raw = Annotated[Path, Option(help="The download: an archive, or a folder that holds it, packed or not.")]
Lists = Annotated[Path | None, Option(help="Where the official split files are, if not with the videos.")]
AllowMissing = Annotated[
    bool, Option("--allow-missing", help="Leave out missing or broken clips, and mark the dataset partial.")
]


@app.command()
def custom(
    out: Out,
    source: Annotated[
        Path | None, Argument(help="All domains at once: a <domain>/<split>/<class>/<video> tree, or a CSV.")
    ] = None,
    domain: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="One domain's folder, list or video. Repeatable.")
    ] = None,
    root: Roots = None,
    classes: Annotated[
        str | None,
        Option(help="The classes to keep and any new names, as in walking=walk,run. Or a file of class names."),
    ] = None,
    column: Columns = None,
    fps: Fps = None,
    window: Annotated[
        float | None,
        Option(parser=seconds, metavar="SECONDS", help="Cut all long videos into windows, in place of events."),
    ] = None,
    region: Region = None,
    short_side: Annotated[
        int | None,
        Option(min=16, help="Scale videos down until their short side has at most this many pixels."),
    ] = None,
    allow_missing: AllowMissing = False,
) -> None:
    """Build a dataset from your own videos."""
    domains: dict[str, list[Path]] = {}
    for name, path in map(_name_and_path, domain or []):
        domains.setdefault(name, []).append(path)
    lists: dict[str, Any] = {"root": root or (), "classes": classes, "column": column or ()}
    cutting: dict[str, Any] = {"fps": fps, "window": window, "region": region, "short_side": short_side}
    _show(out, acan_data.build(source, out, domain=domains, **lists, **cutting, allow_missing=allow_missing).manifest)


def _name_and_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not (name and path):
        raise AcanError(f"--domain takes NAME=PATH, such as night=videos/night, not {text!r}.")
    return name, Path(path)


@app.command("ucf-hmdb-partial", help="UCF-HMDB_partial: 14 classes in ucf and hmdb, 7 in the partial domains.")
@app.command("ucf-hmdb-full", help="UCF-HMDB_full: 12 classes, domains ucf and hmdb.")
def ucf_and_hmdb(
    context: Context, ucf101: Raw, hmdb51: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False
) -> None:
    _benchmark(str(context.info_name), {"ucf101": ucf101, "hmdb51": hmdb51}, lists, out, allow_missing)


@app.command("daily-da", help="Daily-DA's hmdb and arid domains: 8 classes.")
@app.command("hmdb-arid-partial", help="HMDB-ARID_partial: 10 classes in hmdb and arid, 5 in the partial domains.")
@app.command("hmdb-arid", help="HMDB-ARID: 11 classes, domains hmdb and arid.")
def hmdb_and_arid(
    context: Context, hmdb51: Raw, arid: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False
) -> None:
    _benchmark(str(context.info_name), {"hmdb51": hmdb51, "arid": arid}, lists, out, allow_missing)


@app.command()
def low_light(
    source: Annotated[Path, Argument(help="One labelled domain, as a folder tree or a CSV like `custom` takes.")],
    out: Out,
    recording: Annotated[
        str | None,
        Option(help="A regular expression whose first group, in a clip's name, names the video it was cut from."),
    ] = None,
    root: Roots = None,
    column: Columns = None,
    fps: Fps = None,
    allow_missing: AllowMissing = False,
) -> None:
    """Split labelled videos into two domains, and darken one of them artificially."""
    from acan_data.sources.columns import Headings
    from acan_data.sources.custom import custom_collection
    from acan_data.sources.low_light import Camera, low_light_collection

    videos = custom_collection(source, roots=root or (), headings=Headings.parse(column), rate=fps)
    _build(partial(low_light_collection, videos, recording, Camera()), out, allow_missing)


@app.command()
def hmdb_low_light(hmdb51: Raw, out: Out, lists: Lists = None, allow_missing: AllowMissing = False) -> None:
    """Ten HMDB51 classes as two domains, one of which is darkened artificially."""
    from acan_data.benchmarks.hmdb_low_light import hmdb_low_light_collection

    _build(partial(hmdb_low_light_collection, hmdb51, lists), out, allow_missing)


def _benchmark(name: str, raw: dict[str, Path], lists: Path | None, out: Path, allow_missing: bool) -> None:
    _show(out, acan_data.build_benchmark(name, out, lists=lists, allow_missing=allow_missing, **raw).manifest)


def _build(collect: Callable[[Path], "Collection"], out: Path, allow_missing: bool) -> None:
    from acan_data.building.build import build

    _show(out, build(collect, out, allow_missing=allow_missing))


def _show(out: Path, manifest: "Manifest") -> None:
    print(f"Built {out} with {len(manifest.classes)} classes.")
    for domain, split, summary in manifest.splits():
        print(f"  {domain}/{split}: {summary.clips} clips, {summary.labelled} labelled, {summary.reencoded} re-encoded")
    print_partial(manifest.partial)
