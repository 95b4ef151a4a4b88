"""Writing one split as WebDataset shards, with an index of where each clip lies in them."""

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import webdataset

from acan_data.building.prepare import Prepared
from acan_data.store.manifest import INDEX, UNLABELLED, Entry, SplitSummary, index_name, shard_name
from acan_data.system.files import atomic_writer, write_atomically

SHARD_BYTES = 256 * 2**20
SHARD_CLIPS = 1000


def write_split(root: Path, clips: list[Prepared], classes: list[str]) -> SplitSummary:
    domain, split = clips[0].record.domain, clips[0].record.split
    label_of: dict[str | None, int] = {name: label for label, name in enumerate(classes)}
    entries: list[Entry] = []
    shards = list(_fill_shards(clips))
    for shard, members in enumerate(shards):
        path = root / shard_name(domain, split, shard)
        labels = [label_of.get(clip.record.class_name, UNLABELLED) for clip in members]
        crcs = _write_shard(path, members, labels, first_key=len(entries))
        with tarfile.open(path) as tar:
            videos = [member for member in tar if member.name.endswith(".mp4")]
        entries += [
            Entry(
                name=clip.record.name,
                label=label,
                shard=shard,
                offset=video.offset_data,
                size=video.size,
                crc32=crc,
                **dict(clip.facts),
            )
            for clip, label, crc, video in zip(members, labels, crcs, videos, strict=True)
        ]
    write_atomically(root / index_name(domain, split), INDEX.dump_json(entries))
    return SplitSummary(
        shard_clips=[len(members) for members in shards],
        class_clips=[sum(entry.label == label for entry in entries) for label in range(len(classes))],
        reencoded=sum(entry.reencoded for entry in entries),
    )


def _fill_shards(clips: list[Prepared]) -> Iterator[list[Prepared]]:
    members: list[Prepared] = []
    size = 0
    for clip in clips:
        if size >= SHARD_BYTES or len(members) >= SHARD_CLIPS:
            yield members
            members, size = [], 0
        members.append(clip)
        size += clip.mp4.stat().st_size
    yield members


def _write_shard(path: Path, clips: list[Prepared], labels: list[int], first_key: int) -> list[int]:
    crcs = []
    with atomic_writer(path) as file, webdataset.TarWriter(file, mtime=0, user="acan", group="acan") as shard:
        for key, (clip, label) in enumerate(zip(clips, labels, strict=True), start=first_key):
            mp4 = clip.mp4.read_bytes()
            details = clip.facts.model_dump(include={"frames", "height", "width", "reencoded", "start", "stop"})
            shard.write(
                {"__key__": f"{key:08d}", "mp4": mp4, "cls": label, "json": {"name": clip.record.name, **details}}
            )
            crcs.append(zlib.crc32(mp4))
    return crcs
