"""A split's clips cut anew, for a model that reads windows of another length than the build chose."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import NamedTuple

from acan_data.spans import Windows
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry
from acan_data.store.provenance import Cut

_LIKE_ENOUGH = 1.25


class _Part(NamedTuple):
    stored: Entry
    frames: range


@dataclass(frozen=True)
class RecutSplit(Split):
    parts: dict[str, list[_Part]]
    """By a new clip's content, the stored frames that it is made of."""

    def cuts_of(self, entry: Entry) -> list[Cut]:
        return [Cut.of(part.stored) for part in self.parts.get(entry.content, ())] or super().cuts_of(entry)

    def stem(self, index: int) -> str:
        return f"{super().stem(index)}.{self.entries[index].content}"

    def read(self, index: int) -> bytes:
        from acan_data.video.decode import decode_pictures  # Late, so that a training step needs no video library.
        from acan_data.video.encode import encode_losslessly
        from acan_data.video.pictures import in_one_range

        if (entry := self.entries[index]).content not in self.parts:
            return super().read(index)
        parts = self.parts[entry.content]
        stored = Split(self.root, self.domain, self.name, self.classes, [part.stored for part in parts])
        pictures = [each for at, part in enumerate(parts) for each in decode_pictures(stored.read(at), part.frames)]
        return encode_losslessly(in_one_range(pictures), Fraction(entry.frames / entry.seconds).limit_denominator(1001))


def recut(split: Split, built: Windows, wanted: Windows) -> Split:
    """Windows that follow each other are joined again, and all that is too long is cut as `wanted` says."""
    if any(entry.spot for entry in split.entries):  # An event is as long as it is.
        return split
    is_alike = 1 / _LIKE_ENOUGH < built.seconds / wanted.seconds < _LIKE_ENOUGH
    entries, parts = list[Entry](), dict[str, list[_Part]]()
    for run in ([entry] for entry in split.entries) if is_alike else _runs(split.entries, built.seconds):
        if len(run) == 1 and run[0].seconds <= wanted.above:
            entries += run
            continue
        for entry, its_parts in _windows(run, wanted):
            entries.append(entry)
            parts[entry.content] = its_parts
    if not parts:
        return split
    entries.sort(key=lambda entry: entry.content)  # As a build does.
    return RecutSplit(split.root, split.domain, split.name, split.classes, entries, parts)


def _recording(entry: Entry) -> str:
    return entry.recording or entry.name


def _runs(entries: list[Entry], window: float) -> list[list[Entry]]:
    """Where two recordings share a name, their windows cannot be told apart, and are not joined."""
    starts = Counter((_recording(entry), entry.start) for entry in entries)
    runs: list[list[Entry]] = []
    for entry in sorted(entries, key=lambda entry: (_recording(entry), entry.start)):
        last = runs[-1][-1] if runs else entry
        follows = (_recording(last), last.stop) == (_recording(entry), entry.start)
        follows &= (last.height, last.width) == (entry.height, entry.width)
        is_clear = starts[_recording(last), last.start] == starts[_recording(entry), entry.start] == 1
        if not (follows and is_clear and abs(last.seconds - window) < 0.01):
            runs.append([])
        runs[-1].append(entry)
    return runs


def _windows(run: list[Entry], wanted: Windows) -> Iterator[tuple[Entry, list[_Part]]]:
    *offsets, seconds = accumulate((entry.seconds for entry in run), initial=0.0)
    count = max(round(seconds / wanted.seconds), 1) if seconds > wanted.above else 1
    for start, stop in pairwise([*(number * wanted.seconds for number in range(count)), seconds]):
        ranges = (_frames(entry, start - offset, stop - offset) for entry, offset in zip(run, offsets, strict=True))
        if parts := [_Part(entry, frames) for entry, frames in zip(run, ranges, strict=True) if frames]:
            start, stop = round(run[0].start + start, 3), round(run[0].start + stop, 3)
            made_of = ascii([(part.stored.content, part.frames) for part in parts]).encode()
            still = all(part.stored.still for part in parts) or None
            facts = {
                "name": f"{_recording(run[0])}@{start:.2f}-{stop:.2f}",
                "frames": sum(len(part.frames) for part in parts),
                "content": hashlib.sha256(made_of).hexdigest()[:32],
            }
            yield (
                parts[0].stored.model_copy(update=facts | {"start": start, "stop": stop, "paused": 0, "still": still}),
                parts,
            )


def _frames(entry: Entry, start: float, stop: float) -> range:
    first, last = (max(math.ceil(time * entry.frames / entry.seconds - 0.25), 0) for time in (start, stop))
    return range(entry.frames)[first:last]
