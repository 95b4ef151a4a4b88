"""Checking a built dataset against its manifest."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from acan_data.dataset import Dataset, Split
from acan_data.errors import AcanError, listing
from acan_data.files import checksum
from acan_data.manifest import CARD, SplitSummary, shard_name


def verify(dataset: Dataset) -> list[str]:
    """Raises, naming everything that is damaged. Returns the repeats that a benchmark's own splits hold."""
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
    places = []
    for domain, name, summary in manifest.splits():
        try:
            split = dataset.split(domain, name)
        except AcanError:
            continue  # Its index is among the damaged files.
        problems += _check_split(split, summary, damaged)
        places += [(entry.content, name, f"{domain}/{name}/{entry.name}") for entry in split.entries]
    repeats = overlaps(places)
    if problems := problems + ([] if manifest.official_splits else repeats):
        raise AcanError(listing(f"{root} fails its checks:", problems))
    return repeats


def overlaps(places: Iterable[tuple[str, str, str]]) -> list[str]:
    """From (content, split, description) triples, the videos that are in two splits, of any domains."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)
    for content, split, description in places:
        seen[content].setdefault(split, description)
    return [f"{' and '.join(splits.values())} are the same video" for splits in seen.values() if len(splits) > 1]


def _check_split(split: Split, summary: SplitSummary, damaged: set[str]) -> Iterator[str]:
    by_shard, by_label = (
        Counter(entry.shard for entry in split.entries),
        Counter(entry.label for entry in split.entries),
    )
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
