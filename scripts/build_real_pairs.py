"""Builds the real clips of docs/results.md into one dataset.

    python scripts/build_real_pairs.py HMDB51 SPLIT_FILES ARID_COURSE_DATA OUT

`hmdb` and `arid` show jump, run and walk. `easy-a` and `easy-b` are two halves, by recording, of HMDB51's dribble and
push. ARID_COURSE_DATA holds `train/<Class>/`, `validate/`, `validate.txt` and `mapping_table_23.txt`.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from acan_data.benchmarks.collect import side_records
from acan_data.benchmarks.definitions import LOW_LIGHT_SIDE
from acan_data.building.build import build
from acan_data.records import Collection, Record

ACTIONS, EASY = ["jump", "run", "walk"], ["dribble", "push"]


def arid_records(root: Path) -> Iterator[Record]:
    names = dict(map(str.split, (root / "mapping_table_23.txt").read_text().strip().splitlines()))
    for path in sorted(root.glob("train/*/*")):
        yield Record(path, path.name, "arid", "train", path.parent.name.lower())
    for _, label, name in map(str.split, (root / "validate.txt").read_text().strip().splitlines()):
        yield Record(root / "validate" / name, name, "arid", "test", names[label].lower())


def halves(records: list[Record]) -> Iterator[Record]:
    recordings, sizes = defaultdict(list), Counter()
    for record in records:
        recordings[record.class_name, record.name.partition(f"_{record.class_name}_")[0]].append(record)
    for (label, _), clips in sorted(recordings.items()):
        half = min("easy-a", "easy-b", key=lambda name: sizes[name, label])
        sizes[half, label] += len(clips)
        yield from (replace(clip, domain=half) for clip in clips)


def main(hmdb51: Path, lists: Path, arid: Path, out: Path) -> None:
    with TemporaryDirectory() as scratch:
        hmdb = side_records("hmdb", LOW_LIGHT_SIDE, hmdb51, lists, Path(scratch))
        records = [record for record in (*hmdb, *arid_records(arid)) if record.class_name in ACTIONS]
        records += halves([record for record in hmdb if record.class_name in EASY and record.split == "train"])
        build(lambda _: Collection(records, sorted(ACTIONS + EASY)), out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
