"""Any collection of records in, a dataset out."""

from collections import defaultdict
from pathlib import Path

from acan_data.building.card import dataset_card
from acan_data.building.destination import install, workspace
from acan_data.building.prepare import Failure, Prepared, colour_of, prepare_all
from acan_data.building.shards import write_split
from acan_data.errors import AcanError, listing
from acan_data.files import checksum, write_atomically
from acan_data.manifest import CARD, MANIFEST, Domain, Manifest, StoredFile
from acan_data.records import SPLITS, Collection
from acan_data.video.ingest import MAX_SHORT_SIDE


def build(collection: Collection, out: Path, *, short_side: int | None = MAX_SHORT_SIDE) -> Manifest:
    with workspace(out) as work:
        results = prepare_all(collection.records, work / "clips", short_side)
        if failures := [result for result in results if isinstance(result, Failure)]:
            raise AcanError(listing(f"{len(failures)} of {len(results)} videos cannot be used:", failures))
        clips = [result for result in results if isinstance(result, Prepared)]
        manifest = _write(work / "staged", clips, collection)
        install(work / "staged", out)
    return manifest


def _write(root: Path, clips: list[Prepared], collection: Collection) -> Manifest:
    grouped: dict[str, dict[str, list[Prepared]]] = defaultdict(lambda: defaultdict(list))
    # Ordered by content: a shuffle that owes nothing to labels, nor to how the input was listed.
    for clip in sorted(clips, key=lambda clip: (clip.facts.content, clip.record.name, clip.record.class_name or "")):
        grouped[clip.record.domain][clip.record.split].append(clip)
    domains = {}
    for domain, splits in sorted(grouped.items()):
        present = [split for split in SPLITS if split in splits]
        domains[domain] = Domain(
            colour=colour_of(splits[present[0]]),
            splits={split: write_split(root, splits[split], collection.classes) for split in present},
        )
    files = {
        path.relative_to(root).as_posix(): StoredFile(size=path.stat().st_size, sha256=checksum(path))
        for path in sorted(root.glob("*/*/*"))
    }
    manifest = Manifest(kind=collection.kind, classes=collection.classes, domains=domains, files=files)
    write_atomically(root / CARD, dataset_card(manifest, collection.card_facts))
    write_atomically(root / MANIFEST, manifest.model_dump_json(indent=2))
    return manifest
