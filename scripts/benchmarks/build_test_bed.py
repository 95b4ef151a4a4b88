"""Builds the real clips of docs/results.md into datasets.

    python scripts/benchmarks/build_test_bed.py RAW OUT

RAW holds a folder for each dataset, with its videos at any depth:

    hmdb51         HMDB51's jump, run, walk and shoot_ball, in class folders
    hmdb51-splits  its official split files
    ucf101         UCF101's Basketball, PullUps and WalkingWithDog, in class folders
    arid           the ARID clips of NTU's course EE6222: train/<Class>/, validate/, validate.txt, mapping_table_23.txt
    jhmdb          J-HMDB, in class folders
    ixmas          IXMAS clips named like alba1_07_walk_cam1_frames_0498_0640.avi
    hockey         the Hockey Fight clips, fi* and no*
    surveillance   the surveillance fight clips of Akti et al., fi* and no*
    weizmann       the Weizmann clips, in class folders. Its pjump, a jump in place, stands for jump

OUT/real gets a domain for each dataset or camera, and OUT/jhmdb-low-light J-HMDB's other classes, lit and darkened.
OUT/ixmas has two domains for each camera, such as cam1a and cam1b, with different actors.
OUT/ucf-hmdb is a subset of UCF-HMDB_full: three of its twelve classes, under the first official split of each side.
"""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from acan_data.building.build import build
from acan_data.records import Collection, Record
from acan_data.sources.discovery import is_video
from acan_data.sources.low_light import Camera, low_light_collection

ACTIONS = ["jump", "run", "sit", "stand", "walk"]
WEIZMANN_NAMES = {"pjump": "jump", "run": "run", "walk": "walk"}
UCF_NAMES = {"Basketball": "shoot_ball", "PullUps": "pullup", "WalkingWithDog": "walk"}
IXMAS_NAMES = {"sit-down": "sit", "get-up": "stand"}


def videos(folder: Path) -> list[Path]:
    return sorted(filter(is_video, folder.rglob("*")))


def record(path: Path, domain: str, class_name: str) -> Record:
    return Record(path, path.name, domain, "train", class_name)


def by_folder(folder: Path, domain: str) -> list[Record]:
    return [record(path, domain, path.parent.name.lower()) for path in videos(folder)]


def sample(records: Iterable[Record], count: int) -> list[Record]:
    """`count` clips of each class, chosen by a digest of their names."""
    by_class = defaultdict(list)
    for clip in sorted(records, key=lambda clip: hashlib.sha256(clip.name.encode()).digest()):
        by_class[clip.class_name].append(clip)
    return [clip for clips in by_class.values() for clip in clips[:count]]


def arid(folder: Path) -> Iterator[Record]:
    root = next(folder.rglob("validate.txt")).parent
    names = dict(map(str.split, (root / "mapping_table_23.txt").read_text().strip().splitlines()))
    yield from by_folder(root / "train", "arid")
    for _, label, name in map(str.split, (root / "validate.txt").read_text().strip().splitlines()):
        yield record(root / "validate" / name, "arid", names[label].lower())


def ixmas(folder: Path) -> Iterator[Record]:
    for path in videos(folder):
        _, _, action, camera, *_ = path.name.split("_")
        yield record(path, f"ixmas-{camera[-1]}", IXMAS_NAMES.get(action, action))


def weizmann(folder: Path) -> list[Record]:
    chosen = (path for path in videos(folder) if path.parent.name in WEIZMANN_NAMES)
    return [record(path, "weizmann", WEIZMANN_NAMES[path.parent.name]) for path in chosen]


def ucf_hmdb(raw: Path) -> Iterator[Record]:
    """J-HMDB's pull-ups, which are cut from HMDB51's, stand in for those."""
    for path in (path for path in videos(raw / "ucf101") if path.parent.name in UCF_NAMES):
        is_test = path.name.split("_")[2] <= "g07"
        yield Record(path, path.name, "ucf", "test" if is_test else "train", UCF_NAMES[path.parent.name])
    for name in UCF_NAMES.values():
        marks = dict(map(str.split, (raw / f"hmdb51-splits/{name}_test_split1.txt").read_text().strip().splitlines()))
        for path in videos(raw / ("jhmdb" if name == "pullup" else "hmdb51")):
            if split := {"1": "train", "2": "test"}.get(marks.get(path.name, "0")):
                yield Record(path, path.name, "hmdb", split, name)


def by_actors(clip: Record) -> Record:
    """Five actors in each half."""
    return replace(clip, domain=f"cam{clip.domain[-1]}{'a' if clip.name < 'd' else 'b'}")


def fights(folder: Path, count: int) -> list[Record]:
    clips = (record(path, folder.name, "fight" if path.name[:2] == "fi" else "calm") for path in videos(folder))
    return sample(clips, count)


def collection(records: list[Record]) -> Collection:
    return Collection(records, sorted({str(clip.class_name) for clip in records}))


def main(raw: Path, out: Path) -> None:
    build(lambda _: collection(list(map(by_actors, ixmas(raw / "ixmas")))), out / "ixmas")
    build(lambda _: replace(collection(list(ucf_hmdb(raw))), official_splits=True), out / "ucf-hmdb")
    jhmdb = by_folder(raw / "jhmdb", "jhmdb")
    real = sample((clip for clip in by_folder(raw / "hmdb51", "hmdb") if clip.class_name in ACTIONS), 50)
    real += [clip for clip in (*arid(raw / "arid"), *jhmdb) if clip.class_name in ACTIONS]
    real += [*ixmas(raw / "ixmas"), *fights(raw / "hockey", 63), *fights(raw / "surveillance", 75)]
    real += weizmann(raw / "weizmann")
    build(lambda _: collection(real), out / "real")
    others = collection(sample((clip for clip in jhmdb if clip.class_name not in ACTIONS), 20))
    recording = rf"^(.*?)_(?:{'|'.join(others.classes)})_[fuhl]_"
    build(partial(low_light_collection, others, recording, Camera(short_side=120)), out / "jhmdb-low-light")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
