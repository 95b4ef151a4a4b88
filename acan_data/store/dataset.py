"""Reading a built dataset: any clip, by its position in a split."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acan_data.copies import Occurrence, identity, positions_to_keep
from acan_data.errors import AcanError, unknown
from acan_data.spans import Windows
from acan_data.store.manifest import (
    CARD,
    INDEX,
    MANIFEST,
    UNLABELLED,
    Domain,
    Entry,
    Manifest,
    index_name,
    read_manifest,
    shard_name,
)
from acan_data.store.provenance import Cut
from acan_data.system import hub
from acan_data.system.files import checksum
from acan_data.video.scaling import DEFAULT_SCALING, Scaling


@dataclass(frozen=True)
class Split:
    root: Path
    domain: str
    name: str
    classes: list[str]
    entries: list[Entry]

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def labels(self) -> list[int]:
        return [entry.label for entry in self.entries]

    @property
    def names(self) -> list[str]:
        """One for each clip. Clips that share a name are told apart by the start of their digests."""
        counts = Counter(entry.name for entry in self.entries)
        return [entry.name if counts[entry.name] == 1 else entry.full_name for entry in self.entries]

    def where(self, keep: Callable[[Entry], bool]) -> "Split":
        return replace(self, entries=list(filter(keep, self.entries)))

    def first(self, count: int | None) -> "Split":
        """A split is stored shuffled, so this is a random sample."""
        return replace(self, entries=self.entries[:count])

    def cuts_of(self, entry: Entry) -> list[Cut]:
        """The stored clips that one of its clips is made of."""
        return [Cut.of(entry)]

    def stem(self, index: int) -> str:
        """Names a clip within its dataset, safely for a file."""
        return f"{self.domain}.{self.name}.{self.entries[index].shard}.{self.entries[index].offset}"

    def shard_of(self, index: int) -> Path:
        return self.root / shard_name(self.domain, self.name, self.entries[index].shard)

    def read(self, index: int) -> bytes:
        """The clip's MP4, checked against the index."""
        entry, shard = self.entries[index], self.shard_of(index)
        try:
            with shard.open("rb") as file:
                file.seek(entry.offset)
                mp4 = file.read(entry.size)
        except OSError as error:
            raise AcanError(f"Cannot read the clip {entry.name} from {shard}: {error.strerror}.") from None
        return self.checked(index, mp4)

    def checked(self, index: int, mp4: bytes) -> bytes:
        entry, shard = self.entries[index], self.shard_of(index)
        if zlib.crc32(mp4) != entry.crc32:
            raise AcanError(f"The shard {shard} is damaged at the clip {entry.name}. Build or download it again.")
        return mp4

    def occurrences(self) -> list[Occurrence]:
        names = dict(enumerate(self.classes))
        place = f"{self.domain}/{self.name}"
        return [
            Occurrence(
                identity(e.content, e.name, e.still), self.domain, self.name, names.get(e.label), f"{place}/{e.name}"
            )
            for e in self.entries
        ]

    def unlabelled(self) -> "Split":
        return replace(self, entries=[entry.model_copy(update={"label": UNLABELLED}) for entry in self.entries])

    def labelled(self, classes: Sequence[str] | None = None) -> "Split":
        """The clips that have a label, with labels renumbered as positions in `classes`."""
        classes = list(classes or self.classes)
        label_of = {old: classes.index(name) for old, name in enumerate(self.classes) if name in classes}
        entries = [entry for entry in self.entries if entry.label != UNLABELLED]
        if not entries:
            raise AcanError(f"The {self.name} split of {self.domain!r} has no labels.")
        if strangers := sorted({self.classes[entry.label] for entry in entries if entry.label not in label_of}):
            raise AcanError(f"{self.domain!r} has classes that the model does not know: {', '.join(strangers)}.")
        entries = [entry.model_copy(update={"label": label_of[entry.label]}) for entry in entries]
        return replace(self, classes=classes, entries=entries)


@dataclass(frozen=True)
class Dataset:
    root: Path
    manifest: Manifest
    repo_id: str | None = None
    revision: str | None = None
    """Where it came from, if from the Hub."""

    def __fspath__(self) -> str:
        return str(self.root)

    def __str__(self) -> str:
        return self.repo_id or str(self.root)

    @property
    def location(self) -> str:
        """What `open_dataset` takes to open this very dataset again."""
        return f"{self.repo_id}@{self.revision}" if self.repo_id else str(self.root.resolve())

    @property
    def provenance(self) -> dict[str, str | None]:
        manifest = self.manifest
        return {"kind": manifest.kind, "checksum": manifest.checksum, "id": self.repo_id, "revision": self.revision}

    @property
    def scaling(self) -> Scaling:
        """Where none was recorded, the largest clips show it: if they were re-encoded, that may be the limit."""
        if self.manifest.scaling:
            return self.manifest.scaling
        side, reencoded = max((min(entry.height, entry.width), entry.reencoded) for entry in self._entries())
        return Scaling.to(side) if reencoded else Scaling(kept_up_to=max(side, DEFAULT_SCALING.kept_up_to))

    @property
    def windows(self) -> Windows:
        return self.manifest.windows or Windows.like([entry.seconds for entry in self._entries()])

    def _entries(self) -> Iterator[Entry]:
        return (entry for domain, name, _ in self.manifest.splits() for entry in self.split(domain, name).entries)

    def domain(self, name: str) -> Domain:
        if name not in self.manifest.domains:
            raise unknown("domain", name, self.manifest.domains)
        return self.manifest.domains[name]

    def classes_in(self, domain: str, *splits: str) -> list[str]:
        """The classes that have a clip in any of these splits."""
        counts = [summary.class_clips for name, summary in self.domain(domain).splits.items() if name in splits]
        return [name for label, name in enumerate(self.manifest.classes) if any(count[label] for count in counts)]

    def split(self, domain: str, name: str) -> Split:
        if name not in self.domain(domain).splits:
            raise AcanError(f"The domain {domain!r} has no {name} split, only {', '.join(self.domain(domain).splits)}.")
        index = self.root / index_name(domain, name)
        if not index.is_file() or checksum(index) != self.manifest.files[index_name(domain, name)].sha256:
            raise AcanError(f"The index {index} is missing or damaged. Build or download it again.")
        return Split(self.root, domain, name, self.manifest.classes, INDEX.validate_json(index.read_bytes()))

    def for_scoring(self, domain: str, name: str, classes: Sequence[str]) -> Split:
        """The labelled videos, each once: earlier builds kept copies. Official splits count as published."""
        if len(classes) < 2:
            raise AcanError(f"With the one class {classes[0]!r} every answer is right, so a score would mean nothing.")
        split = self.split(domain, name).labelled(classes)
        if self.manifest.official_splits:
            return split
        return replace(split, entries=[split.entries[position] for position in positions_to_keep(split.occurrences())])


def open_dataset(data: str | Path | Dataset, *, shards: bool = True) -> Dataset:
    """A folder, or a Hub id (`owner/name[@revision]`), which is downloaded, with or without its `shards`."""
    if isinstance(data, Dataset):
        return data
    root, repo_id, revision = Path(data), None, None
    if hub.is_reference(data):
        patterns = [MANIFEST, CARD, "*/index.json", *(["*/shard-*.tar"] if shards else [])]
        root, repo_id, revision = hub.download(str(data), "dataset", patterns)
    if not (root / MANIFEST).is_file():
        raise AcanError(f"{data} is not a built dataset: it has no {MANIFEST}. Make one with `acan build`.")
    return Dataset(root, read_manifest(root / MANIFEST), repo_id, revision)
