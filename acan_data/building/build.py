"""Any collection of records in, a dataset out."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from acan_data.boxes import Box
from acan_data.building.card import dataset_card
from acan_data.building.destination import install, workspace
from acan_data.building.framing import Framing
from acan_data.building.prepare import Outcome, Prepared, prepare_all
from acan_data.building.shards import write_split
from acan_data.copies import identity, positions_to_keep
from acan_data.errors import AcanError, listing
from acan_data.records import SPLITS, Collection, Failure, Record
from acan_data.sources.recordings import refuse_divided_recordings
from acan_data.spans import Windows
from acan_data.store.colour import colour_of
from acan_data.store.manifest import CARD, FORMAT_VERSION, FORMAT_WITHOUT_EVENTS, MANIFEST, Domain, Manifest, StoredFile
from acan_data.system.files import checksum, write_atomically
from acan_data.video.motion.events import EventRules
from acan_data.video.scaling import Scaling
from acan_data.video.survey import MAX_SIDE


def build(
    collect: Callable[[Path], Collection],
    out: Path,
    *,
    scaling: Scaling | None = None,
    windows: Windows | None = None,
    region: Box | None = None,
    like: Windows | None = None,
    allow_missing: bool = False,
) -> Manifest:
    """`collect` gets a scratch folder to unpack or render into, which lasts until a build succeeds.

    Without `scaling`, whole clips keep their size. `windows` cut every long video into a grid. Otherwise a long,
    unlabelled one gives the events in its `region`, cut `like` that or else like the labelled clips.
    """
    with workspace(out) as work:
        collection = collect(work / "scratch")
        records = [replace(record, is_official=collection.official_splits) for record in collection.records]
        prepare = partial(prepare_all, folder=work / "clips", scaling=scaling or Scaling.to(MAX_SIDE))
        prepared, windows = _prepared(records, prepare, windows, region, like)
        results = [*collection.failures, *prepared]
        failures = [result for result in results if isinstance(result, Failure)]
        clips = [result for result in results if isinstance(result, Prepared)]
        if failures and not (allow_missing and clips):
            advice = "Mend them and run again, which skips the finished ones, or pass --allow-missing."
            raise AcanError(listing(f"{len(failures)} of {len(results)} videos cannot be used. {advice}", failures))
        if emptied := {each.domain for each in records} - {each.record.domain for each in results}:
            raise AcanError(
                f"Nothing moves in the recordings of {min(emptied)!r}, so they have no events. "
                "To keep all their footage, build them with --window SECONDS."
            )
        # Ordered by content: a shuffle that owes nothing to labels, nor to how the input was listed.
        clips.sort(key=lambda clip: (clip.facts.content, clip.record.name, clip.record.class_name or ""))
        if not collection.official_splits:
            refuse_divided_recordings([clip.record for clip in clips])  # Only now are the windows known.
            kept = positions_to_keep(
                [
                    clip.record.occurrence(identity(clip.facts.content, clip.record.name, clip.facts.still))
                    for clip in clips
                ]
            )
            clips = [clips[position] for position in kept]
        lacks = [*_missing(collection, failures), *_altered(collection, clips)]
        manifest = _write(work / "staged", clips, collection, lacks, scaling, windows)
        install(work / "staged", out)
    return manifest


def _prepared(
    records: list[Record],
    prepare: Callable[..., list[Outcome]],
    grid: Windows | None,
    region: Box | None,
    like: Windows | None,
) -> tuple[list[Outcome], Windows]:
    """The labelled clips go first, because they show how a recording should be cut."""
    labelled = prepare([record for record in records if record.class_name], windows=grid)
    framing = Framing([clip for clip in labelled if isinstance(clip, Prepared)])
    windows, unlabelled = like or framing.windows(grid), [record for record in records if not record.class_name]
    by_events = bool(unlabelled) and not grid and not framing.has_a_still_class()
    if region and not by_events:
        raise AcanError(
            "--region is for finding events, and this build looks for none: it has --window, no unlabelled video, "
            "or a class in which nothing moves."
        )
    return labelled + prepare(
        unlabelled, windows=windows, events=EventRules(windows, region) if by_events else None
    ), windows


def _missing(collection: Collection, failures: list[Failure]) -> Iterator[str]:
    records = [*collection.records, *(failure.record for failure in collection.failures)]
    listed = Counter(f"{record.domain}/{record.split}" for record in records)
    lost = Counter(f"{failure.record.domain}/{failure.record.split}" for failure in failures)
    return (
        f"{count} of the {listed[split]} clips of {split} are missing or broken"
        for split, count in sorted(lost.items())
    )


def _altered(collection: Collection, clips: list[Prepared]) -> Iterator[str]:
    """HMDB51's stabilised release has the original's names. Its padded frames, mostly taller, give it away."""
    for domain, height in collection.original_heights.items():
        taller = [clip.facts.height > height for clip in clips if clip.record.domain == domain]
        if sum(taller) > 0.1 * len(taller):
            yield (
                f"{domain} is the stabilised release, or a resized copy: {sum(taller)} of {len(taller)} clips are "
                f"taller than the original's {height} pixels"
            )


def _write(
    root: Path,
    clips: list[Prepared],
    collection: Collection,
    partial: list[str],
    scaling: Scaling | None,
    windows: Windows,
) -> Manifest:
    grouped: dict[str, dict[str, list[Prepared]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        grouped[clip.record.domain][clip.record.split].append(clip)
    domains = {}
    for domain, splits in sorted(grouped.items()):
        present = [split for split in SPLITS if split in splits]
        domains[domain] = Domain(
            colour=colour_of([(clip.facts.mean, clip.facts.mean_square) for clip in splits[present[0]]]),
            splits={split: write_split(root, splits[split], collection.classes) for split in present},
        )
    files = {
        path.relative_to(root).as_posix(): StoredFile(size=path.stat().st_size, sha256=checksum(path))
        for path in sorted(root.glob("*/*/*"))
    }
    manifest = Manifest(
        format_version=FORMAT_VERSION if any(clip.facts.spot for clip in clips) else FORMAT_WITHOUT_EVENTS,
        kind=collection.kind,
        classes=collection.classes,
        domains=domains,
        files=files,
        partial=partial,
        scaling=scaling,
        windows=windows,
        official_splits=collection.official_splits,
    )
    card = dataset_card(manifest, collection.card_facts).encode()
    manifest = manifest.model_copy(update={"card_sha256": hashlib.sha256(card).hexdigest()})
    write_atomically(root / CARD, card)
    write_atomically(root / MANIFEST, manifest.model_dump_json(indent=2))
    return manifest
