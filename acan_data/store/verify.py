"""Checking a built dataset against its manifest."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from acan_data.copies import conflicts, spare_copies
from acan_data.errors import AcanError, listing
from acan_data.records import SPLITS
from acan_data.store.colour import Moments, colour_of, moments_of
from acan_data.store.dataset import Dataset, Split
from acan_data.store.manifest import CARD, Colour, SplitSummary, shard_name
from acan_data.system.files import checksum
from acan_data.system.parallel import usable_cores
from acan_data.system.progress import progress
from acan_data.system.threads import map_ahead
from acan_data.video.decode import decode_frames, overview_positions

_COLOUR_TOLERANCE = 1e-3  # A quarter of a grey level, for decoders that round differently.


def verify(dataset: Dataset) -> list[str]:
    """Raises, naming everything that is damaged. Returns the repeated videos that may stay."""
    manifest, root = dataset.manifest, dataset.root
    damaged = {
        name
        for name, file in manifest.files.items()
        if not (root / name).is_file() or checksum(root / name) != file.sha256
    }
    problems = [
        f"{name} {'has the wrong checksum' if (root / name).exists() else 'is missing'}" for name in sorted(damaged)
    ]
    shards = (path.relative_to(root).as_posix() for path in sorted(root.glob("*/*/*.tar")))
    problems += [
        f"{name} is not in the manifest, yet load_dataset would read it"
        for name in shards
        if name not in manifest.files
    ]
    if not (root / CARD).is_file() or manifest.checksum.encode() not in (root / CARD).read_bytes():
        problems.append(f"{CARD} is missing, or belongs to another build")
    occurrences = []
    for domain, name, summary in manifest.splits():
        try:
            split = dataset.split(domain, name)
        except AcanError:
            continue  # Its index is among the damaged files.
        problems += _check_split(split, summary, damaged)
        occurrences += split.occurrences()
        is_intact = not any(file.startswith(f"{domain}/{name}/") for file in damaged)
        if is_intact and name == min(manifest.domains[domain].splits, key=SPLITS.index):
            problems += _check_colour(split, manifest.domains[domain].colour)
    clashes = list(conflicts(occurrences))
    if problems := problems + ([] if manifest.official_splits else clashes):
        raise AcanError(listing(f"{root} fails its checks:", problems))
    return [*clashes, *spare_copies(occurrences).values()]


def _check_colour(split: Split, stated: Colour) -> Iterator[str]:
    def moments_at(index: int) -> Moments:
        return moments_of(decode_frames(split.read(index), overview_positions(split.entries[index].frames)))

    moments = map_ahead(moments_at, range(len(split)), usable_cores())
    found = colour_of(list(progress(f"Colours of {split.domain}", "clip", moments, total=len(split))))
    if not np.allclose([found.mean, found.std], [stated.mean, stated.std], rtol=0, atol=_COLOUR_TOLERANCE):
        yield f"the colour statistics of {split.domain} are {found}, but the manifest has {stated}"


def _check_split(split: Split, summary: SplitSummary, damaged: set[str]) -> Iterator[str]:
    by_shard = Counter(entry.shard for entry in split.entries)
    by_label = Counter(entry.label for entry in split.entries)
    counts = (
        [by_shard[shard] for shard in range(len(by_shard))],
        [by_label[label] for label in range(len(split.classes))],
    )
    if counts != (summary.shard_clips, summary.class_clips):
        yield f"{split.domain}/{split.name} has other counts in its index than in the manifest"
    for index, entry in enumerate(split.entries):
        if shard_name(split.domain, split.name, entry.shard) in damaged and split.shard_of(index).exists():
            try:
                split.read(index)
            except AcanError:
                yield f"{split.domain}/{split.name}: the clip {entry.name} is damaged"
