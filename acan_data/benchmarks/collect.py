"""A benchmark's records, from its raw data and official split files."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from acan_data.benchmarks.definitions import BENCHMARKS, Side
from acan_data.benchmarks.lists import Listed, ListFormat
from acan_data.benchmarks.raw import find_lists, find_videos
from acan_data.errors import AcanError
from acan_data.records import Collection, Record

_HMDB_HEIGHT = 240


def benchmark_collection(name: str, raw: Mapping[str, Path], lists: Path | None, scratch: Path) -> Collection:
    """`raw` gives the folder or archive of each raw dataset: ucf101, hmdb51, arid."""
    benchmark = BENCHMARKS[name]
    sides = benchmark.sides.items()
    records = [record for domain, side in sides for record in side_records(domain, side, raw[side.raw], lists, scratch)]
    return Collection(
        records,
        benchmark.classes,
        kind=name,
        card_facts={"sides": benchmark.sides},
        official_splits=True,
        original_heights={domain: _HMDB_HEIGHT for domain, side in sides if side.raw == "hmdb51"},
    )


def side_records(domain: str, side: Side, root: Path, lists: Path | None, scratch: Path) -> list[Record]:
    """A clip that was not found gets the path where it should be, and the build then lists it as missing."""
    listed = _checked(domain, side, [*([lists] if lists else []), root], scratch)
    if not (paths := find_videos(root, listed, scratch)):
        raise AcanError(f"{root} holds none of the {side.raw} clips needed, such as {listed[0].name}.")
    return [
        Record(
            paths.get(clip, root / clip.folder / clip.name), clip.name, domain, clip.split, side.class_of[clip.folder]
        )
        for clip in listed
    ]


def _read_lists(lists: ListFormat, folders: Sequence[str], roots: list[Path], scratch: Path) -> list[Listed]:
    """The clips of these classes. Files that are under none of the roots are downloaded."""
    files = lists.files(folders)
    found = find_lists(roots, files, scratch)
    if absent := [name for name in files if name not in found]:
        try:
            downloads = dict.fromkeys(files[name] for name in absent)
            fetched = [path for download in downloads for path in download.fetch_or_substitute(scratch / "lists")]
        except AcanError as error:
            raise AcanError(f"{error}\nOr pass --lists with a folder that holds {', '.join(absent)}.") from None
        found |= find_lists(fetched, absent, scratch)
    clips: list[Listed] = []
    for name, path in found.items():
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        clips += lists.parse(name, [line.split() for line in lines if line.strip()])
    return [clip for clip in clips if clip.folder in folders]


def names_digest(clips: Iterable[Listed]) -> str:
    names = sorted(f"{clip.folder}/{Path(clip.name).stem}" for clip in clips)
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]


def _checked(domain: str, side: Side, roots: list[Path], scratch: Path) -> list[Listed]:
    clips = _read_lists(side.lists, list(side.class_of), roots, scratch)
    for split, (count, digest) in side.expected.items():
        members = [clip for clip in clips if clip.split == split]
        if (len(members), names_digest(members)) != (count, digest):
            fault = "other clips" if len(members) == count else f"{len(members)} clips, not {count},"
            raise AcanError(
                f"The {side.raw} split files under {' or '.join(map(str, roots))} are not the official ones: "
                f"they list {fault} for {domain}/{split}. Pass --lists with the files from `acan download`."
            )
    return [clip for clip in clips if clip.split in side.expected]
