"""`build`: what `acan build` does. Each of its flags is a keyword."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from acan_data.benchmarks.collect import benchmark_collection
from acan_data.benchmarks.definitions import BENCHMARKS
from acan_data.boxes import Box
from acan_data.building.build import build as build_collection
from acan_data.errors import AcanError, as_acan_errors, unknown
from acan_data.sources.class_choice import Classes
from acan_data.sources.columns import Headings
from acan_data.sources.custom import NotSeveralDomains, custom_collection
from acan_data.spans import Windows, checked_rate
from acan_data.store.dataset import Dataset
from acan_data.system.values import as_plain
from acan_data.video.scaling import Scaling

Place = str | Path
Domains = Mapping[str, Place | Sequence[Place]]


@as_acan_errors()
def build(
    videos: Domains | Place | None = None,
    out: Place | None = None,
    *,
    domain: Domains | None = None,
    root: Place | Sequence[Place] = (),
    classes: Classes | None = None,
    column: Mapping[str, str] | Sequence[str] = (),
    fps: float | None = None,
    window: float | None = None,
    region: str | Sequence[int] | None = None,
    short_side: int | None = None,
    allow_missing: bool = False,
) -> Dataset:
    """Turn your own videos into a dataset in the folder `out`.

    `videos` maps each domain's name to its folder or list, as in `{"day": "clips", "night": "camera"}`. It may also
    be one folder or CSV that holds all domains, and `domain` then adds further ones.
    """
    videos = as_plain(videos)
    source, domains = (None, {**videos, **(domain or {})}) if isinstance(videos, Mapping) else (videos, domain or {})
    if not (source or domains):
        raise AcanError("Say where the videos are, as in --domain day=PATH --domain night=PATH.")
    if out is None:
        raise AcanError("Say where the dataset goes, with `out`.")
    if short_side is not None and short_side < 16:
        raise AcanError(f"short_side must be at least 16 pixels, not {short_side}.")
    scaling = Scaling.to(int(short_side)) if short_side else Scaling()
    windows, watched = None if window is None else Windows.of(window), Box.typed(region)
    try:
        collection = custom_collection(
            _paths(source)[0] if source else None,
            [(name, path) for name, places in domains.items() for path in _paths(places)],
            _paths(root),
            as_plain(classes),
            Headings.parse(column),
            checked_rate(fps),
        )
    except NotSeveralDomains as error:
        raise AcanError(f"{error} Give one domain's folder or list as --domain NAME=PATH.") from None
    manifest = build_collection(
        lambda _: collection, Path(out), scaling=scaling, windows=windows, region=watched, allow_missing=allow_missing
    )
    return Dataset(Path(out), manifest)


@as_acan_errors()
def build_benchmark(
    name: str, out: Place, *, lists: Place | None = None, allow_missing: bool = False, **downloads: Place
) -> Dataset:
    """Build a published benchmark, as in `build_benchmark("hmdb-arid", "data", hmdb51=PATH, arid=PATH)`."""
    if name not in BENCHMARKS:
        raise unknown("benchmark", name, BENCHMARKS)
    if set(downloads) != set(BENCHMARKS[name].raws):
        raise AcanError(f"{name} is built from these downloads: {', '.join(BENCHMARKS[name].raws)}.")
    raw = {key: Path(place) for key, place in downloads.items()}
    collect = partial(benchmark_collection, name, raw, Path(lists) if lists else None)
    return Dataset(Path(out), build_collection(collect, Path(out), allow_missing=allow_missing))


def _paths(places: Place | Sequence[Place]) -> list[Path]:
    return [Path(place).expanduser() for place in ([places] if isinstance(places, str | Path) else places)]
